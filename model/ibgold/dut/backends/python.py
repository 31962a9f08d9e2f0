"""The back end for [python]: an object like `Endpoint`, or a function from request to reply."""

import contextlib
import importlib
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ibgold
from ibgold.check import device_rules
from ibgold.config.device import Device
from ibgold.config.dut import Attach, TimeScale
from ibgold.dut.backend import Sent
from ibgold.dut.backends.virtual_time import SoftwareBackend, Wire
from ibgold.dut.errors import DeviceFault
from ibgold.dut.features import Feature
from ibgold.errors import InputError
from ibgold.signals.stream import Frame
from ibgold.wire.link_packet import LinkPacket

# Link packets never stop, so a lease of real seconds would take many thousands of them.
_FAST_TIMERS = TimeScale(management=1000)
_OUR_FOLDER = Path(ibgold.__file__).parent
_METHODS = {
    "transmit": (Feature.TRAPS, Feature.TX_READY, Feature.LINK_PACKETS),
    "advance": (Feature.TIMERS,),
    "send": (Feature.USER_IN,),
    "deliver": (Feature.USER_OUT, Feature.USER_READY),
    "set_link": (Feature.LINK_UP, Feature.ACT_DEFER),
}


def load_factory(name: str, folder: Path) -> Callable[..., Any]:
    """`name` is module:callable. The module is looked for in `folder` first."""
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, place)  # it stays, since the module may import its neighbours later
    importlib.invalidate_caches()
    try:
        factory = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"python.factory: {name} cannot be loaded: {_where(error)}") from None
    if not callable(factory):
        raise InputError(f"python.factory: {name} cannot be called")
    return factory  # type: ignore[no-any-return]


class PythonBackend(SoftwareBackend):
    """`factory` is called at each reset, with those of `device`, `flow_control` and `time_scale`
    that it takes. What the device can do follows from the methods that it has.
    """

    def __init__(
        self,
        factory: Callable[..., Any],
        name: str,
        device: Device,
        *,
        attach: Attach = "link",
        time_scale: TimeScale | None = None,
    ) -> None:
        takes = _parameters(factory)
        time_scale = time_scale or (_FAST_TIMERS if "time_scale" in takes else TimeScale())
        super().__init__(attach, time_scale)
        offered = {"device": device, "flow_control": attach == "link", "time_scale": time_scale}
        self._options = {key: value for key, value in offered.items() if key in takes}
        self.name, self._factory = name, factory
        try:
            self._device = factory(**self._options)
            self._find_features()
        except (Exception, SystemExit) as error:
            raise InputError(f"python.factory: {name} failed: {_where(error)}") from None
        if not (self._is_function or hasattr(self._device, "receive")):
            raise InputError(
                f"python.factory: {name} gave a {type(self._device).__name__}, which is "
                "neither a function nor an object with a receive method"
            )
        self._user_in, self._user_out = Wire(self.now), Wire(self.now)
        self._wires += [self._user_in, self._user_out]
        self.user_source = self._user_in if self.has(Feature.USER_IN) else None
        self.user_sink = self._user_out if self.has(Feature.USER_OUT) else None

    def send_from_user(self, body: bytes, sent: Sent) -> None:
        def arrived(frame: Frame) -> None:
            sent(frame)
            self._call(self._device.send, frame.data)

        self._user_in.put(body, arrived)

    def _find_features(self) -> None:
        device = self._device
        self._is_function = callable(device) and not hasattr(device, "receive")
        for method, features in _METHODS.items():
            if self._is_function or not hasattr(device, method):
                reason = f"{self.name} gives no object with a {method} method"
                self.lacks = dict.fromkeys(features, reason) | self.lacks
        if self._is_function:
            self.lacks.setdefault(Feature.BAD_END, "a function cannot be told of a bad end")
        # A port with flow control sends a link packet as soon as its link is up.
        if self.has(Feature.LINK_PACKETS) and not isinstance(device.transmit(), LinkPacket):
            self.lacks[Feature.LINK_PACKETS] = f"{self.name} sends no link packet after a reset"

    def _call(self, function: Callable[..., object], *arguments: Any) -> None:
        def guarded() -> None:
            try:
                function(*arguments)
            except (Exception, SystemExit) as error:
                raise DeviceFault(device_rules.CRASH, f"It raised {_where(error)}.") from None

        super()._call(guarded)

    def _power_up(self) -> None:
        self._device = self._factory(**self._options)

    def _take(self, frame: Frame) -> None:
        if not (inner := self.attachment.inward(frame)):
            return
        if self._is_function:
            reply = self._device(inner.data)
        else:
            outcome = self._device.receive(inner.data, **{"bad": True} if inner.bad else {})
            reply = getattr(outcome, "reply", outcome)
        if reply is not None:
            self._emit(_bytes(reply))

    def _poll(self) -> None:
        is_free = self.has(Feature.TRAPS) and self.sink.idle and not self.sink.is_stalled
        if is_free and (packet := self._device.transmit()):
            self._emit(_bytes(packet))
        is_free = self.has(Feature.USER_OUT) and self._user_out.idle
        if is_free and not self._user_out.is_stalled and (body := self._device.deliver()):
            self._user_out.put(_bytes(body), self.listener.to_user)

    def _advance(self, uptime: int) -> None:
        if self.has(Feature.TIMERS):
            self._device.advance(uptime)

    def _deadline(self) -> int | None:
        deadlines: list[int | None] = []
        self._call(lambda: deadlines.append(getattr(self._device, "deadline", None)))
        return next(iter(deadlines), None)

    def _set_link(self, up: bool) -> None:
        self._call(self._device.set_link, up)


def _parameters(factory: Callable[..., Any]) -> set[str]:
    """A subclass that passes its **options on takes what its bases take."""
    names: set[str] = set()
    for each in getattr(factory, "__mro__", [factory]):
        with contextlib.suppress(TypeError, ValueError):
            parameters = inspect.signature(each).parameters
            names |= parameters.keys()
            if all(it.kind != it.VAR_KEYWORD for it in parameters.values()):
                break
    return names


def _bytes(value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"the device gave a {type(value).__name__}, and a packet must be bytes")
    return value if isinstance(value, bytes) else bytes(value)


def _where(error: BaseException) -> str:
    """The exception in one line, with the last line of the user's own code that it passed."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:")
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_OUR_FOLDER)
        and not frame.filename.startswith(("<frozen", str(Path(pkgutil.__file__).parent)))
    ]
    if not own:
        return text
    return f"{text}, in {own[-1].name} at {Path(own[-1].filename).name}:{own[-1].lineno}"
