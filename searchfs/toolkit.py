"""What the library and its plugins share. A warm start of your own may use it too."""

from searchfs._utils.arrays import Array, Bools, Floats, Ints

__all__ = ["Array", "Bools", "Floats", "Ints"]
