"""The answers as one HTML page."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from markupsafe import Markup

from examples.cookbook.answers import QUESTIONS, Question, Run
from examples.cookbook.attendance import Habits
from examples.cookbook.devices import WHOLE_WAY
from examples.cookbook.people import DAYS
from hushcount.analysis.render import html
from hushcount.analysis.render.parts import Table


def _answered(ask: Callable[[Run], Question], run: Run) -> tuple[Question, Markup]:
    """A question's answer in brief, and the HTML of the rest."""
    question = ask(run)
    return question._replace(answers=[]), Markup("".join(map(html.section, question.answers)))


def page(run: Run, pool: Executor) -> str:
    # The last take longest, so they start first.
    questions = list(pool.map(_answered, QUESTIONS[::-1], [run] * len(QUESTIONS)))[::-1]
    body = html.environment(__package__).get_template("answers.html")
    reports = {name: tally.reports for name, tally in run.tallies.items()}
    days_of_use = np.asarray(run.truth("minutes").counts).sum()
    return html.page(
        "Seven questions about a recipe app",
        [
            body.render(
                questions=questions,
                brief=lambda question: Table(
                    ["", "estimate", "95% interval", "true"], question.lines
                ),
                devices=f"{len(set(run.people.attendance.person.tolist())):,}",
                daily=f"{round(days_of_use / len(DAYS), -2):,.0f}",
                heard=f"{reports['minutes'] / days_of_use:.1%}",
                reports=f"{sum(reports.values()):,}",
                whole_way=WHOLE_WAY,
                habits=Habits(),
                typical=f"{run.plan.typical:.3g}",
                first_year=f"{run.plan.first_year:.3g}",
            )
        ],
    )
