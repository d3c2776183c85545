"""The questionnaire of the synthetic cohorts: 48 scored questions and the priority question."""

from typing import Any

# A number is the steps of an agreement scale, a tuple a single choice, a list a multi-select.
_BY_DOMAIN: dict[str, list[tuple[str, int | tuple[str, ...] | list[str]]]] = {
    "Values": [
        ("Faith shapes my big decisions.", 5),
        ("I would take less pay for work that matters to me.", 5),
        ("Traditions deserve keeping even when they are inconvenient.", 5),
        ("I follow politics closely.", 7),
        ("A kind lie is sometimes better than the truth.", 5),
        ("I give up comforts for the sake of the environment.", 5),
        ("Family comes before my own plans.", 7),
        ("Spare money is for", ("Saving", "Travel", "Giving", "Everyday treats")),
        ("Causes I give time to", ["Climate", "Schools", "Animals", "Health", "The arts"]),
    ],
    "Communication": [
        ("I want a quarrel settled the same day.", 5),
        ("I say what I think, even when it stings.", 5),
        ("I like to hear from a partner several times a day.", 7),
        ("Talking about feelings comes easily to me.", 5),
        ("I need time alone before a hard conversation.", 5),
        ("Teasing is how I show affection.", 5),
        ("I apologise first.", 6),
        ("I would rather", ("Text", "Call", "Send voice notes", "Wait and meet")),
    ],
    "Lifestyle": [
        ("I am at my best early in the morning.", 7),
        ("I exercise on most days.", 5),
        ("A messy room bothers me.", 5),
        ("I plan my week ahead.", 5),
        ("I cook more often than I eat out.", 5),
        ("Work often spills into my weekends.", 5),
        ("I drink alcohol", ("Never", "On occasions", "Weekly", "On most days")),
        ("I eat", ("Everything", "Little meat", "Vegetarian", "Vegan", "By religious rules")),
        ("Pets I would live with", ["Dogs", "Cats", "Birds", "Reptiles"]),
    ],
    "Social": [
        ("A free evening is best spent out.", 5),
        ("I enjoy parties where I know nobody.", 5),
        ("I say yes to last-minute plans.", 5),
        ("I like to be the host.", 6),
        ("My ideal company is", ("One person", "A handful", "A full table", "A crowd")),
        (
            "Weekend favourites",
            ["Hiking", "Concerts", "Games", "Museums", "Sport", "Films", "Dancing", "Markets"],
        ),
    ],
    "Personality": [
        ("I stay calm when plans fall apart.", 7),
        ("I finish what I start.", 7),
        ("New ideas excite me more than proven ones.", 7),
        ("I trust people until they give me a reason not to.", 5),
        ("I dwell on small mistakes.", 5),
        ("I like to win, even at board games.", 5),
        ("I decide with my gut.", 5),
    ],
    "Friendship": [
        ("A partner should also be my closest friend.", 5),
        ("I want our circles of friends to mix.", 5),
        ("We should share most of our hobbies.", 5),
        ("I enjoy a long argument about ideas.", 6),
        ("I keep some evenings just for old friends.", 5),
    ],
    "Plans": [
        ("I want children one day.", 5),
        ("I would move abroad for a good offer.", 5),
        ("I am looking for", ("Company", "Something casual", "Something lasting", "Not sure")),
        ("I see myself living in", ("A large city", "A town", "The country", "Many places")),
    ],
}


def questionnaire() -> list[dict[str, Any]]:
    """The questions in the form of a questions.json."""
    asked = [(domain, *item) for domain, items in _BY_DOMAIN.items() for item in items]
    asked.append(("Importance Weighting", "Which three matter most to you?", list(_BY_DOMAIN)))
    return [
        {
            "id": f"Q{number}",
            "domain": domain,
            "text": text,
            "responseType": _response_type(answers),
            "options": [] if isinstance(answers, int) else list(answers),
            "order": number,
        }
        for number, (domain, text, answers) in enumerate(asked, 1)
    ]


def _response_type(answers: int | tuple[str, ...] | list[str]) -> str:
    if isinstance(answers, int):
        return f"Likert{answers}"
    return "MC_SINGLE" if isinstance(answers, tuple) else "MC_MULTI"
