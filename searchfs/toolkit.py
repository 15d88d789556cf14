"""What the library and its plugins share. A warm start or a strategy of your own may use it too."""

from searchfs._evaluation.importances import permutation_importances
from searchfs._tables.table import Table, take_rows
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs._utils.checks import check_number
from searchfs._utils.warning_state import ignore_warnings
from searchfs.strategies._nondominated import nondominated_sort

__all__ = [
    "Array", "Bools", "Floats", "Ints", "Table", "check_number", "ignore_warnings", "nondominated_sort",
    "permutation_importances", "take_rows",
]  # fmt: skip
