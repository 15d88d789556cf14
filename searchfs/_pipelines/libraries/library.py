"""What is known about a library's options."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    """The options of one package's estimators, and of their subclasses.

    Attributes
    ----------
    seeds, threads : tuple of str
        Every name of the option. The first is the one to set.
    lists_given_options_only : bool
        Whether ``get_params`` leaves out what was not given, and copies the rest.
    """

    package: str
    seeds: tuple[str, ...] = ("random_state",)
    threads: tuple[str, ...] = ("n_jobs",)
    lists_given_options_only: bool = False
