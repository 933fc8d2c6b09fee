"""The answers as one HTML page."""

import numpy as np
from markupsafe import Markup

from examples.cookbook.answers import FORTNIGHT, Fortnight, Question
from examples.cookbook.attendance import Habits
from examples.cookbook.devices import WHOLE_WAY
from examples.cookbook.people import DAYS
from hushcount.analysis.render import html
from hushcount.analysis.render.parts import Table


def page(fortnight: Fortnight, questions: list[Question]) -> str:
    body = html.environment(__package__).get_template("fortnight.html")
    reports = {name: tally.reports for name, tally in fortnight.tallies.items()}
    days_of_use = np.asarray(fortnight.truth("minutes", FORTNIGHT).counts).sum()
    return html.page(
        "Seven questions about a recipe app",
        [
            body.render(
                questions=questions,
                brief=lambda question: Table(
                    ["", "estimate", "95% interval", "true"], question.lines
                ),
                section=lambda answer: Markup(html.section(answer)),
                devices=f"{len(set(fortnight.people.attendance.person.tolist())):,}",
                daily=f"{days_of_use / DAYS:,.0f}",
                heard=f"{reports['minutes'] / days_of_use:.1%}",
                reports=f"{sum(reports.values()):,}",
                whole_way=WHOLE_WAY,
                habits=Habits(),
                typical=f"{fortnight.plan.typical:.3g}",
                first_year=f"{fortnight.plan.first_year:.3g}",
            )
        ],
    )
