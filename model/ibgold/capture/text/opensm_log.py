"""OpenSM's log: the SMPs that it dumps, and the requests that it says have failed.

Mailers wrap its lines anywhere, so any space in these patterns also matches a line's end.
"""

import re
from bisect import bisect
from dataclasses import dataclass, field, replace
from itertools import accumulate

from ibgold.capture import rules
from ibgold.capture.raw.bare_mad import SMP_DATA_SIZE, mad_record
from ibgold.capture.rules import remark
from ibgold.capture.text.window import Window, unquoted
from ibgold.check.finding import Finding, finding
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.mad.datagram import (
    METHOD_NAMES,
    RESPONSE_BIT,
    SMP,
    DirectedSMP,
    MadHeader,
    MgmtClass,
    SAStatus,
    Status,
    name_attribute,
    show_sa_status,
    show_status,
)


def _wrapped(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", r"\s++"), re.IGNORECASE)


_SIGNS = re.compile(r"\] 0x[0-9A-Fa-f]{2} ->|dump:|ERR\s+[0-9A-F]{4}:")
_ENTRY = re.compile(r"^.{0,80}?\[[0-9A-Fa-f]{1,16}\] 0x([0-9A-Fa-f]{2}) ->", re.MULTILINE)
_INDENTED = re.compile(r"(?>(?:\n\s*?(?:\t| {8})[^\n]*+)*)")
_DUMP = _wrapped(r"\b(SMP|SA MAD) dump:")
_HEX = r"0x([0-9a-f]{1,16})\b"
_ROUTE = r"(\d{1,3}(?:,\s*+\d{1,3}){0,63}|(?:\[[0-9a-f]{1,2}\]){1,64})"  # the second is older
_ITEM = _wrapped(
    r"\s*+(?:(?P<name>[a-z_/0-9]{1,20}|D bit)\s*+\.{2,}+\s*+(?P<value>0x[0-9a-f]{1,16}|\d{1,20})\b"
    rf"(?:\s*+\([^()]{{0,60}}\))?|(?P<path>initial|return) path:\s*+(?P<route>{_ROUTE})"
    r"|reserved:(?>(?:\s*+\[\w{1,2}\])*)|MAD IS LID ROUTED)"
)
_DATA = re.compile(r"(?:\s++[0-9a-fA-F]{2}\b){0,64}")
_NAMES = {
    "base_ver": "base_version",
    "class_ver": "class_version",
    "d bit": "direction",
    "hop_ptr": "hop_pointer",
    "trans_id": "tid",
    "attr_id": "attribute_id",
    "attr_mod": "attribute_modifier",
}
_ERROR = re.compile(r"\bERR\s++([0-9A-F]{4}):")
# OpenSM logs some of these for one request, in this order. Its PerfMgr uses the 54xx again.
_GIVING_UP = ("5409", "5410", "5411", "3113", "1A06", "3119", "3120")
_IS_GIVING_UP = _wrapped(r"completed (with|in) error|DR SMP|Set method failed|Timeout while")
_DETAILS = {
    "request": _wrapped(r"\bSubn(?:Adm)?(\w{1,20}\(\w{1,40}\))"),
    "method": _wrapped(rf"\bmethod(?:=| ){_HEX}"),
    "attribute": _wrapped(rf"\battr(?:ibute)?(?:=| ){_HEX}"),
    "class": _wrapped(rf"\bclass {_HEX}"),
    "modifier": _wrapped(rf"\battr_mod {_HEX}"),
    "status": _wrapped(rf"error status = {_HEX}"),
    "lid": _wrapped(r"\bLID (\d{1,5})\b"),
    "route": _wrapped(rf"initial path\s*+[:=]\s*+{_ROUTE}"),
    "reason": _wrapped(r"\((IB_\w{1,30})\)"),
}
_LONGEST_ENTRY = 400
_REQUIRED = ("NodeInfo", "NodeDescription", "PortInfo", "SwitchInfo", "P_KeyTable", "PKeyTable")


_Fields = dict[str, int | bytes]


@dataclass
class _Failure:
    line: int
    code: str
    details: dict[str, str] = field(default_factory=dict)


class OpenSMLog:
    """`records` are the log's SMPs and findings, and `lines` those that it has explained."""

    def __init__(self, window: Window, file: str) -> None:
        """Raises ValueError."""
        self.records: list[Record] = []
        self.lines: set[int] = set()
        self._window, self._file = window, file
        self._dumps: list[tuple[int, _Fields]] = []
        text = "\n".join(window.lines)
        if not ("->" in text or "dump:" in text or "ERR" in text) or not _SIGNS.search(text):
            return
        self._text = unquoted(text)
        self._starts = [0, *accumulate(len(line) + 1 for line in self._text.split("\n"))]
        for entry in _ENTRY.finditer(self._text):
            end = self._starts[bisect(self._starts, entry.start())] - 1
            self._explain(entry.start(), _INDENTED.match(self._text, end).end())  # type: ignore[union-attr]
        self._read_dumps()
        self._read_errors()

    def _line(self, at: int) -> int:
        return self._window.first + bisect(self._starts, at) - 1

    def _explain(self, start: int, stop: int) -> None:
        self.lines.update(range(self._line(start), self._line(stop) + 1))

    def _add(self, found: Finding, line: int) -> None:
        self.records.append(remark(self._file, found, line=line))

    def _read_dumps(self) -> None:
        requests: dict[int, MadHeader] = {}
        for dump in _DUMP.finditer(self._text):
            line, (fields, end) = self._line(dump.start()), _items(self._text, dump.end())
            if dump[1].upper() != "SMP":
                self._explain(dump.start(), end)
                self._read_sa_dump(fields, requests, line)
                continue
            digits = _DATA.match(self._text, end)
            assert digits
            fields["data"] = data = bytes.fromhex("".join(digits[0].split()))
            self._explain(dump.start(), digits.end())
            self._dumps.append((dump.start(), fields))
            missing = {"mgmt_class", "method", "tid", "attribute_id"} - fields.keys()
            if not missing and len(data) == SMP_DATA_SIZE:
                self.records.append(replace(mad_record(_pack(fields, line), self._file), line=line))
            elif self.records and self._line(digits.end()) >= self._line(len(self._text)) - 2:
                self._add(finding(rules.TRUNCATED, "The log ends inside this SMP dump."), line)
            else:
                what = min(missing, default="its four rows of data")
                message = f"line {line}: this SMP dump ends before {what}; paste all of it."
                self._add(finding(rules.UNREAD, message), line)

    def _read_sa_dump(self, fields: _Fields, requests: dict[int, MadHeader], line: int) -> None:
        known = {k: v for k, v in fields.items() if k in MadHeader.FIELDS}
        try:
            mad = MadHeader.unpack(MadHeader(mgmt_class=MgmtClass.SUBN_ADM).replace(**known).pack())
        except (ValueError, TypeError) as error:
            raise ValueError(f"line {line}: in this SA MAD dump, {error}") from None
        if not mad.method & RESPONSE_BIT:
            requests[mad.tid] = mad
        elif mad.status not in (0, SAStatus.NO_RECORDS):  # that is an answer like any other
            method = _method(requests[mad.tid].method) if mad.tid in requests else "a request"
            status = show_sa_status(mad.status)
            request = f"{method}({name_attribute(mad)})".replace("request(", "request (")
            self._add(
                finding(rules.LOG_SA_REFUSED, f"The SA refused {request} with status {status}."),
                line,
            )

    def _read_errors(self) -> None:
        errors = list(_ERROR.finditer(self._text))
        failures: list[_Failure] = []
        for error, following in zip(errors, [*errors[1:], None], strict=False):
            code, line = error[1], self._line(error.start())
            stop = following.start() if following else len(self._text)
            entry, dump = self._entry(error.end(), stop)
            if code != "3111" and not (code in _GIVING_UP and _IS_GIVING_UP.search(entry)):
                if line in self.lines or re.search(r"\w: $", self._text[: error.start()][-3:]):
                    text = " ".join(entry.split("\n\n")[0].split())[:200].rstrip(". ")
                    self._add(finding(rules.LOG_ERROR, f"OpenSM logged ERR {code}: {text}."), line)
                continue
            details = _details(entry) | dump
            if not (failures and _continues(failures[-1], code, details)):
                failures.append(_Failure(line, code))
            failures[-1].details |= details
            if failures[-1].code != "3111":
                failures[-1].code = code
        for failure in failures:
            self._add(_finding(failure), failure.line)

    def _entry(self, start: int, stop: int) -> tuple[str, dict[str, str]]:
        """An error's own text with the route that follows it, and what its SMP dump says."""
        text = self._text[start : min(stop, start + 2 * _LONGEST_ENTRY)]
        own, *others = _ENTRY.split(text)
        own = own[:_LONGEST_ENTRY]
        if others and "Received SMP" in others[1][:40] and others[0] == "01":
            own += others[1][:_LONGEST_ENTRY]
        index = bisect(self._dumps, start, key=lambda each: each[0])
        for at, fields in self._dumps[index : index + 1]:
            if at < min(stop, start + _LONGEST_ENTRY) and "attr_mod" not in own.split("dump:")[0]:
                return own.split("dump:")[0], _dump_details(fields)
        return own.split("dump:")[0], {}


def _items(text: str, at: int) -> tuple[_Fields, int]:
    fields: _Fields = {}
    while item := _ITEM.match(text, at):
        if name := item["name"]:
            name, value = " ".join(name.lower().split()), item["value"].lower()
            fields[_NAMES.get(name, name)] = int(value, 16 if "x" in value else 10)
        elif item["path"]:
            fields[f"{item['path'].lower()}_path"] = bytes(it % 256 for it in _hops(item["route"]))
        at = item.end()
    return fields, at


def _hops(route: str) -> list[int]:
    return [int(each, 16 if "[" in route else 10) for each in re.findall(r"\w+", route)]


def _pack(fields: _Fields, line: int) -> bytes:
    kind = DirectedSMP if fields["mgmt_class"] == MgmtClass.SUBN_DIRECTED_ROUTE else SMP
    try:
        return kind().replace(**{k: v for k, v in fields.items() if k in kind.FIELDS}).pack()
    except (ValueError, TypeError) as error:
        raise ValueError(f"line {line}: in this SMP dump, {error}") from None


def _details(entry: str) -> dict[str, str]:
    details = {name: it[1] for name, each in _DETAILS.items() if (it := each.search(entry))}
    hops = _hops(details.pop("route", ""))
    if any(hops) or len(hops) == 1:  # some versions print zeros in place of the route
        details["route"] = ",".join(map(str, hops))
    return details


def _dump_details(fields: _Fields) -> dict[str, str]:
    names = {"method": "method", "attribute": "attribute_id", "modifier": "attribute_modifier"}
    values = {name: fields.get(key) for name, key in names.items()}
    details = {name: f"{it:x}" for name, it in values.items() if isinstance(it, int)}
    if isinstance(route := fields.get("initial_path"), bytes):
        details["route"] = ",".join(map(str, route))
    return details


def _continues(failure: _Failure, code: str, details: dict[str, str]) -> bool:
    """Whether an ERR line is about the same request as the one before it."""
    if failure.code == "3111" or code == "3111":
        return code == "3119"
    is_same = all(
        failure.details.get(it, details[it]) == details[it]
        for it in details.keys() & {"request", "attribute"}
    )
    return is_same and _GIVING_UP.index(code) > _GIVING_UP.index(failure.code)


def _method(method: int) -> str:
    return METHOD_NAMES.get(method, f"0x{method:02X}")


def _finding(failure: _Failure) -> Finding:
    details = failure.details
    method, _, attribute = details.get("request", "").rstrip(")").partition("(")
    if not attribute and "attribute" in details:
        kind, number = (int(details.get(it, "1"), 16) for it in ("class", "attribute"))
        attribute = name_attribute(MadHeader(mgmt_class=kind & 0xFF, attribute_id=number & 0xFFFF))
        method = _method(int(details["method"], 16)) if "method" in details else ""
    modifier = int(details.get("modifier", "0"), 16)
    behind = f", modifier 0x{modifier:X}," if modifier else ""
    node = "node"
    if "route" in details or "lid" in details:
        node += (
            f" at route {details['route']}" if "route" in details else f" at LID {details['lid']}"
        )
    if failure.code != "3111":
        request = f"{method}({attribute})" if method else attribute or "A request"
        reason = details.get("reason", "IB_TIMEOUT")
        outcome = "timed out" if reason == "IB_TIMEOUT" else f"failed with {reason}"
        node = f" to the {node}" if node != "node" else ""
        return finding(rules.LOG_TIMEOUT, f"{request}{behind}{node} {outcome}.")
    status = int(details.get("status", "0"), 16) & 0x7FFF
    message = (
        f"The {node} refused {attribute or 'a request'}{behind} with status {show_status(status)}."
    )
    found = finding(rules.LOG_REFUSED, message)
    is_optional = status == Status.UNSUPPORTED_ATTRIBUTE and attribute not in _REQUIRED
    return replace(found, severity=Severity.WARNING) if is_optional else found
