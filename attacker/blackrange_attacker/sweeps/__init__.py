"""Many runs from one file, on the same images and targets."""
