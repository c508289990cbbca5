"""Explains each term below the block in which it first appears."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from fairtrial.report.page.blocks import Block, Bullets, Cards, Gallery, Picks, Section, Table, Terms, Text
from fairtrial.report.presenter import Presenter

SHARED = {
    "trial": "one repeat of the whole experiment, in which every method gets the same rows",
    "run": "one training of one method, with one setting, in one trial",
    "setting": "one choice of a method's hyperparameters, such as its learning rate",
    "draw": "one setting tried in a random search; the first are the method's default, or its listed settings",
    "split": "one division of the rows into those for training, those for testing, and any for validation",
    "validation": "rows that choose the setting and when to stop, and that the trial neither trains nor tests on",
    "fold": "one of the parts into which the rows are cut; a trial tests on one, and learns from the others",
    "baseline": "the method that the others are measured against",
    "margin": "the largest difference that is too small to matter",
    "interval": "the range in which the true value probably lies; the wider it is, the less the data can tell",
    "verdict": "what the data shows about two methods: better, worse, equivalent or undecided",
    "equivalent": "shown to differ by no more than the margin",
    "undecided": "the data cannot tell which is better, which does not make them equal",
    "not ok": "runs that failed, diverged or timed out",
    "leak": "a column that gives the answer away, and that will not be known when you need a prediction",
    "SD": "standard deviation: how much the score typically varies from trial to trial",
    "p (Holm)": "how often luck alone would give so large a difference, allowing for the number of pairs; "
    "below 0.05 counts as real",
    "mean rank": "a method's place on each dataset (1 is best), averaged over the datasets",
    "Elo": "a rating as in chess, from who beats whom on each dataset; higher is better",
    "critical difference": "the gap between two mean ranks that luck alone would seldom give",
}


class Glossary:
    def __init__(self, presenter: Presenter) -> None:
        results, known = presenter.results, SHARED | presenter.terms()
        built_in = results.study.built_ins
        self._meanings = {term: meaning for term, meaning in known.items() if term not in built_in}
        for name, method in results.study.methods.items():
            use = method.use or name
            if isinstance(use, str) and use in built_in and use in known:
                self._meanings[name] = known[use] if use == name else f"the built-in {use}: {known[use]}"
            elif method.use:
                targets = [use] if isinstance(use, str) else dict(use).values()
                # A file's own path may be long, or made up for an object from a notebook.
                code = " or ".join(target.rpartition(".")[2] for target in targets if target and ":" not in target)
                self._meanings[name] = "a method of your own" + f" ({code})" * bool(code)
        self._methods = set(results.methods)
        self._waiting = {term: _pattern(term, term in self._methods) for term in self._meanings}

    def explained(self, blocks: list[Block]) -> list[Block]:
        """Call it in the page's order. A fold may stay shut, so its terms wait for the open text or the glossary."""
        result: list[Block] = []
        unread: list[Block] = []
        for block, following in zip_longest(blocks, blocks[1:]):
            if isinstance(block, Section) and not block.folded:
                result.append(replace(block, blocks=self.explained(block.blocks)))
                continue
            result.append(block)
            unread.append(block)
            if not isinstance(block, Text | Bullets) or not isinstance(following, Text | Bullets):
                result += self.below(unread)
                unread = []
        return result

    def below(self, blocks: list[Block]) -> list[Block]:
        """The terms that are new in `blocks`, in their order there."""
        text = " \n ".join(text for block in blocks for text in _texts(block))
        places = {term: found.start() for term, pattern in self._waiting.items() if (found := pattern.search(text))}
        self._waiting = {term: pattern for term, pattern in self._waiting.items() if term not in places}
        new = {term: self._meanings[term] for term in sorted(places, key=places.__getitem__)}
        return [Terms(new)] if new else []

    def whole(self) -> Terms:
        return Terms(dict(sorted(self._meanings.items(), key=lambda item: item[0].lower())), "glossary")


def _pattern(term: str, is_name: bool) -> re.Pattern[str]:
    """The whole word: `mlp` is not found in `modern-mlp`."""
    return re.compile(
        rf"(?<![\w-]){re.escape(term)}{'' if is_name else 's?'}(?![\w-])", 0 if is_name else re.IGNORECASE
    )


def _texts(block: Block) -> Iterator[str]:
    match block:
        case Section(folded=False):
            yield from (text for each in block.blocks for text in _texts(each))
        case Text():
            yield block.text
        case Bullets():
            yield from block.items
        case Table():
            yield from (block.caption, *(cell.text for row in (block.header, *block.rows) for cell in row), block.note)
        case Gallery():
            yield from (figure.caption for figure in block.figures)
        case Picks():
            yield from block.places
        case Cards():
            for card in block.cards:
                yield from (card.title, card.method, card.manner, *card.reasons, *card.cautions)
