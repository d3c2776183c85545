"""Time zones as people type them. A fault is a ValueError with its mend."""

import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from tigermatch.text.cells import fold, without_accents

# A zone's standard time is the lesser of its offsets on these days, whenever the run takes place.
_WINTER_AND_SUMMER = date(2026, 1, 15), date(2026, 7, 15)
_WESTMOST, _EASTMOST = -12, 14
_AMOUNT = r"(?P<hours>\d{1,2})(?:[:h]?(?P<minutes>[0-5]\d)(?::00)?|[.,](?P<fraction>\d{1,2}))?"
_BARE_OFFSET = re.compile(rf"(?P<sign>[+-]?) ?{_AMOUNT} ?(?:h|hrs?|hours?)?(?: ?(?:utc|gmt))?")
_LABELLED_OFFSET = re.compile(rf"(?<![\w/])(?:utc|gmt) ?(?P<sign>[+±-]) ?{_AMOUNT}(?!\d|[:.,]\d)")
_AROUND_NAME = re.compile(r" (?:(?:standard|daylight(?: savings?)?|summer) )?time(?: ?zone)?$")
_IN_THE_US = re.compile(r"^usa? | \(?usa?\)?$")
_PARTS = re.compile(r"[()]| - |,|/")
# Summer and winter names are one zone: the people who type them share a clock.
_USUAL_NAMES = {
    "UTC": "utc, gmt, z, greenwich mean, coordinated universal",
    "Pacific/Honolulu": "hst, hawaii",
    "America/Anchorage": "akst, akdt, alaska",
    "America/Los_Angeles": "pt, pst, pdt, pacific",
    "America/Denver": "mt, mst, mdt, mountain",
    "America/Chicago": "ct, cdt, central",
    "America/New_York": "et, est, edt, eastern",
    "America/Halifax": "adt, atlantic",
    "America/St_Johns": "nst, ndt, newfoundland",
    "America/Sao_Paulo": "brt, brasilia",
    "Europe/London": "uk, british",
    "Europe/Lisbon": "wet, western european",
    "Europe/Berlin": "cet, cest, mez, mesz, central european",
    "Europe/Athens": "eet, eest, eastern european",
    "Europe/Moscow": "msk",
    "Africa/Lagos": "wat, west africa",
    "Africa/Maputo": "cat, central africa",
    "Africa/Johannesburg": "sast, south africa",
    "Africa/Nairobi": "eat, east africa",
    "Asia/Dubai": "gulf",
    "Asia/Karachi": "pkt, pakistan",
    "Asia/Kolkata": "india, mumbai, delhi, new delhi",
    "Asia/Kathmandu": "npt, nepal",
    "Asia/Jakarta": "wib",
    "Asia/Shanghai": "china, beijing",
    "Asia/Hong_Kong": "hkt",
    "Asia/Singapore": "sgt",
    "Asia/Manila": "pht",
    "Asia/Seoul": "kst, korea",
    "Asia/Tokyo": "jst, japan",
    "Australia/Perth": "awst, australian western",
    "Australia/Adelaide": "acst, acdt, australian central",
    "Australia/Sydney": "aest, aedt, aet, australian eastern",
    "Pacific/Auckland": "nzst, nzdt, nzt, new zealand",
}
_AMBIGUOUS = {
    "amt": ("America/Manaus", "Asia/Yerevan"),
    "ast": ("America/Halifax", "Asia/Riyadh"),
    "bst": ("Europe/London", "Asia/Dhaka"),
    "cst": ("America/Chicago", "Asia/Shanghai", "America/Havana"),
    "gst": ("Asia/Dubai", "Atlantic/South_Georgia"),
    "ist": ("Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"),
    "sst": ("Asia/Singapore", "Pacific/Pago_Pago"),
}


def utc_offset(cell: str, day: date | None = None) -> float:
    """The hours east of UTC. A zone given by name has its standard time, or that on the `day`.

    >>> [utc_offset(cell) for cell in ("+2", "GMT+5:30", "(GMT-08:00) Pacific Time", "Berlin")]
    [2.0, 5.5, -8.0, 1.0]
    """
    text = without_accents(fold(cell[:200])).lstrip("'")  # a spreadsheet's guard before a sign
    written = [*filter(None, [_BARE_OFFSET.fullmatch(text)]), *_LABELLED_OFFSET.finditer(text)]
    if len(offsets := set(map(_hours, written))) > 1:
        raise ValueError("gives several offsets. Keep one.")
    if offsets:
        return offsets.pop()
    zones = ["UTC"] if text.startswith(("(gmt)", "(utc)")) else _zones_named(text)
    if len(offsets := {_offset_of(zone, day) for zone in zones}) == 1:
        return offsets.pop()
    if zones:
        raise ValueError(
            f"could be {' or '.join(zones)}. Write which, or say it in the rule's `means`."
        )
    raise ValueError(
        "is not a time zone. Write it as UTC+2 or Europe/Berlin, or say which it is in the "
        "rule's `means`."
    )


def is_zone(cell: str) -> bool:
    """Whether it means a time zone, or one of several as `IST` does."""
    try:
        utc_offset(cell)
    except ValueError:
        return bool(_zones_named(fold(cell[:200])))
    return True


def _hours(found: re.Match[str]) -> float:
    if found["fraction"] in ("3", "30", "45"):  # 5.30 is how many write 5:30
        minutes = float(found["fraction"].ljust(2, "0"))
    else:
        minutes = int(found["minutes"] or 0) + 60 * float(f"0.{found['fraction'] or 0}")
    hours = (int(found["hours"]) + minutes / 60) * (-1 if found["sign"] == "-" else 1)
    if minutes % 15 or not _WESTMOST <= hours <= _EASTMOST or (found["sign"] == "±" and hours):
        raise ValueError("is the offset of no time zone. They run from UTC-12:00 to UTC+14:00.")
    return hours


def _zones_named(text: str) -> list[str]:
    """The zones that a text may mean. In `India (IST)` one part settles what the other leaves."""
    if zones := _look_up(text) or _in_america(_look_up(_IN_THE_US.sub("", text))):
        return list(zones)
    first, *others = (_look_up(part) for part in _PARTS.split(text) if part.strip() or not text)
    if not first or not all(others):
        return list(first) if text.endswith("(us & canada)") else []
    named = [first, *others]
    common = [zone for zone in first if all(zone in zones for zones in others)]
    return common or list(dict.fromkeys(zone for zones in named for zone in zones))


def _in_america(zones: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(zone for zone in zones if zone.startswith("America/"))


def _look_up(text: str) -> tuple[str, ...]:
    return _names().get(_AROUND_NAME.sub("", text.strip().replace("_", " ")), ())


@cache
def _names() -> dict[str, tuple[str, ...]]:
    """The zones by each folded name: the database's own, their cities, and the usual ones."""
    names = defaultdict(list)
    for zone in sorted(available_timezones() - {"localtime", "Factory"}):
        name = fold(zone).replace("_", " ")
        names[name].append(zone)
        if "/" in name and not name.startswith(("etc/", "brazil/", "australia/north")):
            names[name.rpartition("/")[2]].append(zone)
    usual = {name: (zone,) for zone, each in _USUAL_NAMES.items() for name in each.split(", ")}
    return {name: tuple(zones) for name, zones in names.items()} | usual | _AMBIGUOUS


def _offset_of(zone: str, day: date | None) -> float:
    noons = (datetime.combine(d, time(12)) for d in ([day] if day else _WINTER_AND_SUMMER))
    offsets = (ZoneInfo(zone).utcoffset(noon) or timedelta() for noon in noons)
    return min(offsets) / timedelta(hours=1)
