# NVIDIA GPUs for the victim and the surrogates. Lay it over docker-compose.yml.

x-cuda-build: &cuda-build
  args: { TORCH_INDEX: "https://pypi.org/simple" }

x-gpus: &gpus
  resources:
    reservations:
      devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

# Tags of their own keep Compose from reusing the CPU images.
services:
  victim:
    image: blackrange-victim:cuda
    build: *cuda-build
    pull_policy: never
    deploy: *gpus
    # With no GPU, stop rather than fall back to the CPU.
    entrypoint: [blackrange-server, --device=cuda]

  attacker:
    image: blackrange-attacker:cuda
    build: *cuda-build
    pull_policy: never
    deploy: *gpus
