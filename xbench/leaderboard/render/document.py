"""The leaderboard in Markdown: the overall answer, and then the tables from the fullest."""

from __future__ import annotations

from xbench.leaderboard.render.answer import overall_answer
from xbench.leaderboard.render.formats import markdown, markdown_text
from xbench.leaderboard.render.summary import all_tables
from xbench.leaderboard.verdicts.overview import fullest_first, group_of
from xbench.leaderboard.verdicts.review import Review


def markdown_document(review: Review) -> str:
    boards = fullest_first(review.boards)
    order = sorted(boards, key=lambda board: group_of(board, boards) is not None)
    tables = markdown(all_tables(review, order))
    if not (answer := overall_answer(review, review.recommendations())):
        return tables
    every = *answer.advice, *answer.further
    advice = ([one.headline, *one.grounds, *one.doubts, *one.reservations] for one in every)
    opening = "\n".join(f"- {markdown_text(' '.join(sentences))}" for sentences in advice)
    return "\n\n".join(["### What to use", opening, markdown([answer.picture]), tables])
