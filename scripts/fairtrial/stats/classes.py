"""Which class is the one of interest. Studies and `fairtrial verdict` share this rule."""

import numpy as np

from fairtrial.errors import UserError
from fairtrial.wording import listed

YES, NO = {"1", "yes", "y", "true", "t", "on"}, {"0", "-1", "no", "n", "false", "f", "off"}


def positive_class(classes: list[str], truth: np.ndarray, named: bool | str | None) -> int | None:
    """Its place in `classes`, as `truth` has them. Of two classes it is by default the yes, or else the rarer."""
    folded = [name.casefold() for name in classes]
    if named is None:
        if len(folded) != 2:
            return None
        if (folded[0] in NO and folded[1] in YES) or (folded[1] in NO and folded[0] in YES):
            return int(folded[1] in YES)
        return int(truth.mean() <= 0.5)
    if named in classes:
        return classes.index(str(named))
    spellings = (YES if named else NO) if isinstance(named, bool) else {named.casefold(), named.removesuffix(".0")}
    if len(found := [index for index, name in enumerate(folded) if name in spellings]) != 1:
        raise UserError(f"`positive` should be one of the classes: {listed(classes, 10)} (got {named!r}).")
    return found[0]
