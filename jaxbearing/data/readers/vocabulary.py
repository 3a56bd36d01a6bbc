"""What people and instruments call times, rates and speeds, and how they write their values."""

import re
from collections.abc import Sequence
from decimal import Decimal

from jaxbearing.data.readers.contents import Rate, SpectrumError

Entry = tuple[str, str]  # the name and the value of a setting

# Outside these rates in Hz, a number without a unit was not in seconds or hertz.
LOWEST_RATE, HIGHEST_RATE = 100.0, 1e7

HALF_DAY = 12 * 3600.0  # after which a time of day may start again
SECONDS = {
    name: seconds
    for seconds, names in {
        1.0: "s sec secs second seconds sek sekunde sekunden secondes segundos сек 秒",
        1e-3: "ms msec msecs millis millisec millisecond milliseconds millisekunden мс 毫秒",
        1e-6: "us μs usec usecs μsec micros microsec microsecond microseconds мкс 微秒",
        1e-9: "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hour hours",
    }.items()
    for name in names.split()
}
HERTZ = {
    "hz": 1.0,
    "sps": 1.0,
    "sa": 1.0,
    "khz": 1e3,
    "k": 1e3,
    "ks": 1e3,
    "ksa": 1e3,
    "ksps": 1e3,
    "mhz": 1e6,
    "msa": 1e6,
    "msps": 1e6,
    "ghz": 1e9,
    "гц": 1.0,
    "кгц": 1e3,
}
PER_SECOND = re.compile(r"(?i)(?<![a-z])([kmg]?)(?:s|sa|samples?|(?<!\d)1) ?/ ?s(?:ec(?:ond)?)?\b")
SCALED_SECONDS = re.compile(r"(?:1[eE]|10\^)-0?([369]) ?\*? ?s(?:ec)?\b")  # as in `1e-3 s`
PREFIXES = {"3": "m", "6": "u", "9": "n"}
NOT_TIMES = re.compile(r"revs?|revolutions?|deg|degrees?|rad|orders?|m|mm|samples?")

TIME = re.compile(
    r"(x ?)?((rel|relative|abs|absolute|elapsed|date|unix|epoch) ?)?"
    r"(time|times|time ?stamps?|zeit|temps|tiempo|tempo|时间|時間|время|seconds|millis|micros)"
    r"|(milli|micro|nano)?seconds elapsed"
)
INDEX = re.compile(
    r"index|idx|row|counter|cnt|no|nr|num|n|i|id|seq|unnamed 0|"
    r"|(samples?|sub ?(sample)?|packet|block|frame|record|scan|sequence)"
    r"( ?(index|idx|id|no|nr|num|number|count|counter))?"
)
RATE = re.compile(
    r"fs|sr|f s|s ?rate|sfreq|odr|(sample|sampling|samp|scan|data|acquisition) ?(rate|freq|frequency)"
    r"|samples per second|abtast(rate|frequenz)|采样频?率|サンプリング周波数|частота дискретизации"
    r"|fr.quence d .?chantillonnage|(frecuencia|tasa) de muestreo|frequenza di campionamento"
)
STEP = re.compile(
    r"dt|delta ?(x|t|time)|[xt] ?delta|x axis step|h ?resolution|time ?step|(sample|sampling) ?period"
    r"|(sample|sampling|x|t|wf|horiz|horizontal|abscissa) ?(interval|inc|incr|increment)"
)
# These may also mean the length of a record, or the time between two records.
VAGUE_STEP = re.compile(r"(time ?)?(increment|interval)|ts|(sample|sampling) ?time|abtast(intervall|zeit)")
LOWEST_VAGUE_RATE = 10.0
AXIS_UNIT = re.compile(
    r"(wf )?(x|h|horizontal) ?(axis |values )?(quantity label|units?( string| label)?|dimension)"
)
SENSOR = re.compile(
    r"(sensor|channel|chan|ch|axis|variable|signal|tag|device|node|kanal|messstelle|capteur|canal)"
    r"( ?(id|no|nr|number|name|type))?"
)
VALUE = re.compile(r"values?|val|reading|measurement|(mess)?wert|valeur|valor")  # of whichever sensor
RPM = re.compile(r"((shaft|rotation|motor) )?(speed )?rpm")
# These accompany a signal, and may rise steadily without being time.
OPERATING = re.compile(r"\b(rpm|speed|load|torque|temp|temperature|angle|label|class|target|tacho?)\b")
UNIT = re.compile(
    r"[(\[].*[)\]]|[-%°]|[mukμ]?(g|v|a|pa|n|nm|hz|m)|.{1,2}/s.{0,4}|rpm|volts?|counts?|lsb|ips|psi|[°\ufffd]c"
)


def with_plain_units(text: str) -> str:
    """`kS/s` becomes `kHz`. The micro sign of a Windows code page arrives as the replacement mark."""
    text = SCALED_SECONDS.sub(lambda found: f"{PREFIXES[found[1]]}s", text)
    return PER_SECOND.sub(r"\1Hz", text).replace("\ufffds", "us")


def words(name: str) -> list[str]:
    """`sampleRate_[Hz]` gives sample, rate, hz."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", with_plain_units(name[:200]))
    return re.findall(r"[^\W_]+", spaced.casefold())


def split_unit(name: str) -> tuple[str, str]:
    """A name's words without its unit of time or frequency, and that unit."""
    bracketed = re.match(r"[^(\[]+[(\[](\w+)[)\]]", name)  # as in `Time (ms) - Plot 0`
    parts = words(bracketed[0] if bracketed and bracketed[1].casefold() in SECONDS | HERTZ else name)
    if (
        len(parts) > 1
        and (parts[-1] in SECONDS or parts[-1] in HERTZ)
        and not RATE.fullmatch(" ".join(parts))
    ):
        return " ".join(parts[:-1]).removesuffix(" in"), parts[-1]
    return " ".join(parts), parts[0] if len(parts) == 1 and parts[0] in SECONDS and parts[0] != "h" else ""


def is_named(name: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(split_unit(name)[0]) for pattern in patterns)


def is_time(name: str) -> bool:
    return name == "t" or is_named(name, TIME)


def is_frequency(unit: str) -> bool:
    return bool(re.fullmatch(r"[km]?hz|hertz|freq|frequency|frequenz|cpm", " ".join(words(unit))))


def is_operating(name: str) -> bool:
    return bool(OPERATING.search(" ".join(words(name))))


def is_unit(text: str) -> bool:
    return text.casefold().replace("\ufffd", "u") in SECONDS or bool(UNIT.fullmatch(text.casefold()))


def quantity(text: str) -> tuple[Decimal, str] | None:
    """The number that starts a text such as `25,6 kHz`, `12,000 Hz` or `8.3e-5`, and the unit after it."""
    grouped = (
        r"[1-9]\d?[, '\xa0\u202f]\d{3}(?:[.,]\d+)?(?![\deE]|\s*[kKM])"
        r"|[1-9]\d\d[, '\xa0\u202f]\d{3}(?=\s*Hz)|[1-9]\d{0,2}\.\d{3},\d+"
    )
    millions = r"^([1-9]\d{0,2})([., '])(\d{3})\2(\d{3})(?=\s*Hz|$)"
    text = re.sub(millions, r"\1\3\4", with_plain_units(text.strip()))
    plain = r"\d{1,20}(?:[.,]\d{1,30})?(?:[eE][-+]?\d{1,3})?"
    match = re.match(rf"\+?(?:({grouped})|({plain}))[\s,;(\[]*([^\W\d_]*)", text)
    if not match:
        return None
    digits = re.sub(r"\D", "", match[1], count=1) if match[1] else match[2]
    return Decimal(digits.replace(",", ".")), match[3].casefold()


def stated_rate(name: str, value: str, axis_unit: str = "") -> Rate | None:
    """The rate that a metadata entry gives, if it is about that. A step without a unit is in `axis_unit`."""
    key, unit = split_unit(name)
    if not (found := quantity(value)) or not 1e-30 < found[0] < 1e30:
        return None
    number, source = found[0], f"its {name!r}"
    if RATE.fullmatch(key):
        scale = HERTZ.get(found[1]) or HERTZ.get(unit)
        return Rate(source, float(number) * (scale or 1), has_unit=scale is not None)
    if not is_named(name, STEP, VAGUE_STEP):
        return None
    scale = SECONDS.get(found[1]) or SECONDS.get(unit)
    if scale is None and (number, SECONDS.get(axis_unit)) != (1, 1):  # 1 s is written where none is known
        scale = SECONDS.get(axis_unit)
    digits = int("".join(map(str, number.as_tuple().digits)))
    rounding = 0.5 / digits if digits > 9 else 0.0  # 0.0001 is as a rule exact, and 0.000039 is not
    rate = Rate(source, float(1 / number / Decimal(str(scale or 1))), rounding, scale is not None)
    return rate if STEP.fullmatch(key) or rate.hertz > LOWEST_VAGUE_RATE else None


def stated_rates(entries: Sequence[Entry]) -> list[Rate]:
    """The sample rates among metadata entries. Entries that describe a spectrum are refused."""
    axis_unit = ""
    for name, value in entries:
        if is_named(name, AXIS_UNIT):
            if is_frequency(value):
                raise SpectrumError.because(f"its {name!r} is {value!r}")
            spelled = " ".join(words(value))
            if NOT_TIMES.fullmatch(spelled):  # then a step is in that unit too
                entries = [entry for entry in entries if is_named(entry[0], RATE)]
            is_of_display = words(name)[0] == "horizontal" and spelled != "s"  # as in ms for each division
            axis_unit = spelled if spelled in SECONDS and not is_of_display else axis_unit
    return [rate for name, value in entries if (rate := stated_rate(name, value, axis_unit))]


def stated_rpm(entries: Sequence[Entry]) -> float | None:
    speeds = (quantity(value) for name, value in entries if is_named(name, RPM))
    return next((float(found[0]) for found in speeds if found and 10 <= found[0] < 1e7), None)
