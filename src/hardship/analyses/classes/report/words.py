"""What the pages call the classes and the tables' columns. The tables keep high, medium and low."""

from hardship.analyses.classes.rows import CLASS_NAMES
from hardship.charts.style import BLUE, RED
from hardship.language import tr
from hardship.report import Column

# The paper's traffic light, with blue for green so that colour-blind readers can tell it from red.
CLASS_COLOURS = (RED, "#F0C75E", BLUE)
HIGH_SHARE = tr("Share in the worst-off class")

GLOSSARY = {
    # Translators: a term of the glossary, and after each | another spelling that links to it.
    tr("worst-off class"): tr(
        "People disagree on which hardships count most. So {units} are ranked many times, each time with "
        "other weights for the hardships, and get the class that they fall in most often. Some are always "
        "worst off, even where nobody is poor."
    ),
    tr("points card"): tr(
        "A short list of questions. Each answer earns points, and the total gives the class."
    ),
}

COLUMNS = {
    "class": Column(tr("Class")),
    "people": Column(tr("Number in the file"), ",.0f"),
    "sure_people": Column(tr("Number who stay in it under at least four in five weightings"), ",.0f"),
    "sure_share": Column(tr("Share who stay in it under at least four in five weightings"), ".1%"),
    "indicator": Column(tr("Column")),
    "dimension": Column(tr("Dimension")),
    "deprived": Column(tr("What counts as a hardship")),
    "column": Column(tr("Column")),
    "groups.label": Column(tr("Breakdown")),
    "areas.label": Column(tr("Breakdown")),
    "poorer_than_next": Column(tr("Clearly above every other group")),
    "poorer_than_everyone": Column(tr("Clearly above the average")),
    "differ": Column(tr("The groups clearly differ")),
    "questions": Column(tr("Number of questions"), "d"),
    "questionnaire": Column(tr("Classed correctly by the points card"), ".1%"),
    "classifier": Column(tr("Classed correctly by the boosted trees"), ".1%"),
    "chosen": Column(tr("Length of the card")),
    "card_recovery.share": Column(tr("Share that the card finds"), ".1%"),
    "card.answers": Column(tr("Points go to")),
    "points": Column(tr("Points"), "d"),
    "no_answer": Column(tr("Points for no answer"), "d"),
    "card_classes.from": Column(tr("Lowest total"), "d"),
    "card_classes.to": Column(tr("Highest total"), "d"),
    "splits": Column(tr("Splits in the boosted trees"), ",.0f"),
    "network_queries.answers": Column(tr("Answers given")),
    "kind": Column(tr("Kind of answer")),
    "network_arcs.from": Column(tr("Arrow from")),
    "network_arcs.to": Column(tr("Arrow to")),
    "source": Column(tr("Reason for the arrow")),
}
for code, name in CLASS_NAMES.items():
    COLUMNS |= {
        code: Column(name, ".1%"),
        f"{code}_people": Column(tr("{name}: number in the file", name=name), ",.0f"),
        f"{code}_share": Column(tr("{name}: share", name=name), ".1%"),
        f"p_{code}": Column(tr("{name}: chance", name=name), ".0%"),
    }
