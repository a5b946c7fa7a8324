"""What `blackrange_attacker` exports."""

from blackrange_attacker.attacks.definition import Attack, from_function
from blackrange_attacker.attacks.protocol import Budget, Search, Task
from blackrange_attacker.attacks.registry import all_attacks, register
from blackrange_attacker.attacks.transfer import composed
from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.observer import Observer
from blackrange_attacker.runs.records import Result, Run
from blackrange_attacker.runs.run import run_attack
from blackrange_attacker.runs.settings import Settings
from blackrange_attacker.runs.verify import verify_run
from blackrange_attacker.victim.access import Access
from blackrange_shared.errors import BlackrangeError, UsageError

__all__ = [
    "Access",
    "Attack",
    "BlackrangeError",
    "Budget",
    "Observer",
    "Result",
    "Run",
    "RunFolder",
    "Search",
    "Settings",
    "Task",
    "UsageError",
    "all_attacks",
    "composed",
    "from_function",
    "register",
    "run_attack",
    "verify_run",
]
