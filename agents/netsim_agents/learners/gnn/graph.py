"""The graph on which one link chooses.

The user with most to gain has the turn. Its options are the levels on its few best subchannels, and passing. Edges join
each option to its rivals (waiting users who could use that subchannel) and to the subchannel's holders. Every list is
ranked by value, never by index, and has a fixed length, so neither numbering nor the network's size shows.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from netsim.compiled import kernel, lean_formula
from netsim.physics.arrays import Array, put
from netsim_agents.learners.gnn.edges import (
    BITS,
    Ranking,
    Standing,
    blank_standing,
    fill_holders,
    fill_rivals,
    fill_standing,
    list_rivals,
)
from netsim_agents.rules.allocation import Allocation, Book, Trial, blank_trial, book_of, link_gain, try_link
from netsim_agents.rules.offers import highest

SHORTLIST, RIVALS, HOLDERS = 5, 6, 3
OPTION_FEATURES, RIVAL_FEATURES, HOLDER_FEATURES = 15, 13, 6
_PASSES = 9  # the feature that marks passing. Those before it describe a link, and those after it the turn


@dataclass(frozen=True)
class Graph:
    """T turns, with C options in all. An edge's first feature is 1, or 0 for padding; an option's is its gain."""

    options: Array  # [C, OPTION_FEATURES]
    rivals: Array  # [C, RIVALS, RIVAL_FEATURES]
    holders: Array  # [C, HOLDERS, HOLDER_FEATURES]
    rows: Array  # [T, O]: each turn's options, with passing last; -1 where masked

    @classmethod
    def joined(cls, graphs: list[Self], device: Any) -> Self:
        """All their turns, as tensors."""
        offsets = np.cumsum([0] + [len(graph.options) for graph in graphs])
        parts = [
            (graph.options, graph.rivals, graph.holders, np.where(graph.rows < 0, -1, graph.rows + offset))
            for graph, offset in zip(graphs, offsets, strict=False)
        ]
        return cls(*(put(np.concatenate(part), device) for part in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Turn:
    """One user's turn in each of T episodes. Option o is level o % K on `subchannels[o // K]`."""

    episode: np.ndarray  # [T]
    user: np.ndarray  # [T]
    subchannels: np.ndarray  # [T, up to SHORTLIST + 1]; the last is -1, for passing
    graph: Graph


def next_turn(allocation: Allocation, weight: np.ndarray) -> Turn | None:
    """None once no link would raise the sum in any episode. `weight` [U] is the users', over its mean."""
    (episodes, subchannels, _), levels = allocation.book.best.shape, allocation.levels_w.shape[1]
    places = min(SHORTLIST, subchannels)
    width = places * levels + 1
    episode, user = np.empty((2, episodes), int)
    shortlist, rows = np.empty((episodes, places + 1), int), np.empty((episodes, width), int)
    shapes = (OPTION_FEATURES,), (RIVALS, RIVAL_FEATURES), (HOLDERS, HOLDER_FEATURES)
    tables = tuple(np.zeros((episodes * width, *shape), np.float32) for shape in shapes)
    turns = _fill_turns((), allocation.book, weight, episode, user, shortlist, rows, tables)
    if not turns:
        return None
    options, rivals, holders = (table[: rows[turns - 1, -1] + 1] for table in tables)
    return Turn(episode[:turns], user[:turns], shortlist[:turns], Graph(options, rivals, holders, rows[:turns]))


@kernel
def _fill_turns(
    batch: Book,
    weight: np.ndarray,
    episodes: np.ndarray,
    users: np.ndarray,
    shortlists: np.ndarray,
    rows: np.ndarray,
    tables: tuple,
) -> int:
    """Fill the first rows of a Turn's and a Graph's arrays, and give the number of turns."""
    subchannels, most = batch.best.shape[1], max(len(weight), batch.links.user.shape[1])
    standing, trial = blank_standing(weight, subchannels), blank_trial(batch)
    ranking, turn, row = Ranking(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)), 0, 0
    for b in range(len(episodes)):
        fill_standing(standing, batch.best[b])
        user = highest(standing.first)
        if standing.first[user] > 0:
            unlisted = standing.value[:, user].copy()
            lists = unlisted, shortlists[turn], rows[turn]
            row = _fill_options(book_of(batch, b), standing, trial, ranking, lists, tables, user, row)
            episodes[turn], users[turn], turn = b, user, turn + 1
    return turn


@lean_formula
def _fill_options(
    book: Book, standing: Standing, trial: Trial, ranking: Ranking, lists: tuple, tables: tuple, user: int, row: int
) -> int:
    """One user's options, from this row of the tables on. Give the next free row."""
    (unlisted, shortlist, rows), (options, rivals, holders), links, cells = lists, tables, book.links, book.cells
    station, levels, first_row = cells.station[user], len(cells.levels_w), row
    for each in range(len(rows)):
        rows[each] = -1
    for place in range(len(shortlist) - 1):
        d, twins = _take_best(unlisted, links.user)
        shortlist[place], others = d, ranking.rivals[: list_rivals(ranking.rivals, standing, d, user)]
        for level in range(levels if twins else 0):
            gain, option = link_gain(book, d, user, level) * standing.weight[user], options[row]
            if gain <= 0:
                continue
            option[0], option[1] = gain / BITS, -math.log2(book.prices.kept[d, level, station]) / BITS
            option[2] = (standing.first[user] - gain) / BITS
            option[3] = math.log(cells.levels_w[level, station] / cells.levels_w[-1, station]) / 3
            option[4] = math.log(twins)
            option[5] = math.log(1 + fill_holders(holders[row], links, cells, ranking, d, user, level))
            try_link(book, trial, others, d, user, level)
            totals = fill_rivals(
                rivals[row], links, cells, standing, others, ranking.ranks, trial.gains, d, user, level
            )
            for index, total in enumerate(totals):
                option[6 + index] = math.log(1 + total) / 2
            rows[place * levels + level], row = row, row + 1
    options[row, _PASSES], rows[-1], shortlist[-1] = 1, row, -1
    for index, feature in enumerate(_of_turn(standing, links.room, cells.station, user)):
        for each in range(first_row, row + 1):
            options[each, _PASSES + 1 + index] = feature
    return row + 1


@lean_formula
def _take_best(gain: np.ndarray, holders: np.ndarray) -> tuple[int, int]:
    """Strike a user's best subchannel from `gain` [D]. Give it, and how many it stands for, or 0 if none is left.

    Without fading, subchannels with the same `holders` [S, D] are alike, and one of them is enough.
    """
    best, twins = highest(gain), 0
    top = gain[best]
    for d in range(len(gain)):
        if gain[d] == top and top > 0:
            same = True
            for station in range(len(holders)):
                same &= holders[station, d] == holders[station, best]
            if same:
                gain[d], twins = 0.0, twins + 1
    return best, twins


@lean_formula
def _of_turn(standing: Standing, room: np.ndarray, station: np.ndarray, user: int) -> tuple[float, ...]:
    """The user's best gain, whether it may take more, the load, its cell's queue, and its share of open subchannels."""
    subchannels, wanted, cellmates, usable = len(standing.value), 0.0, 0, 0
    for other in range(len(room)):
        if standing.first[other] > 0:
            wanted += min(room[other], subchannels)
            cellmates += station[other] == station[user]
    for d in range(subchannels):
        usable += standing.value[d, user] > 0
    many, load = 1.0 if min(room[user], subchannels) > 1 else 0.0, math.log(1 + wanted / subchannels)
    return standing.first[user] / BITS, many, load, math.log(1 + cellmates) / 2, usable / subchannels
