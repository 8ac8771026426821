"""Prints where the windows of many calendars start, by Python's own zoneinfo, as JSON."""

import calendar
import json
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

# These have daylight saving in either hemisphere, at midnight and by half an hour, and offsets of 30 and 45 minutes.
ZONES = [
    "UTC",
    "America/New_York",
    "America/St_Johns",
    "America/Santiago",
    "America/Havana",
    "Europe/Berlin",
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Australia/Adelaide",
    "Australia/Lord_Howe",
    "Pacific/Chatham",
]
# Past years are used, since two copies of the zones' rules may disagree about the future.
FIRST_YEAR, YEARS = 2015, 10
# The second is skipped or repeated when many zones change their clocks.
TIMES = [time(0, 0), time(2, 30)]


def unix_ms(wall, zone):
    return int(wall.replace(tzinfo=ZoneInfo(zone)).timestamp() * 1000)


def months_after(anchor, months):
    year, month = divmod(anchor.year * 12 + anchor.month - 1 + months, 12)
    last_day = calendar.monthrange(year, month + 1)[1]
    return anchor.replace(year=year, month=month + 1, day=min(anchor.day, last_day))


def case(zone, period, anchor, walls):
    return {"timeZone": zone, "period": period, "anchor": anchor.isoformat(), "startsMs": [unix_ms(w, zone) for w in walls]}


first = date(FIRST_YEAR, 1, 1)
days = [first + timedelta(n) for n in range((date(FIRST_YEAR + YEARS, 1, 1) - first).days)]
cases = []
for zone in ZONES:
    for start in TIMES:
        walls = [datetime.combine(day, start) for day in days]
        cases.append(case(zone, "1d", walls[0], walls))
        cases.append(case(zone, "1w", walls[3], walls[3::7]))
        for months in (3, 12):
            anchor = walls[30]
            starts = [months_after(anchor, n) for n in range(0, 12 * YEARS, months)]
            cases.append(case(zone, f"{months} months", anchor, starts))
        for anchor in (wall for wall in walls if wall.day >= 28):
            # Each anchor is followed for a year, and those of the first January for all ten.
            is_first = (anchor.year, anchor.month) == (FIRST_YEAR, 1)
            span = range(12 * YEARS) if is_first else range(-1, 13)
            months = [months_after(anchor, n) for n in span]
            cases.append(case(zone, "month", anchor, [m for m in months if m.year < FIRST_YEAR + YEARS]))
    # With no anchor, weeks start on Monday and quarters with the calendar's.
    mondays = [day for day in days if day.weekday() == 0]
    quarters = [day for day in days if day.day == 1 and day.month % 3 == 1]
    for period, starts in (("week", mondays), ("quarter", quarters)):
        starts_ms = [unix_ms(datetime.combine(day, time(0, 0)), zone) for day in starts]
        cases.append({"timeZone": zone, "period": period, "startsMs": starts_ms})
print(json.dumps(cases))
