"""What the library and its plugins share. A warm start of your own may use it too."""

from searchfs._evaluation.importances import permutation_importances
from searchfs._tables.table import Table, take_rows
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs._utils.checks import check_number
from searchfs._utils.warning_state import ignore_warnings

__all__ = [
    "Array", "Bools", "Floats", "Ints", "Table", "check_number", "ignore_warnings", "permutation_importances",
    "take_rows",
]  # fmt: skip
