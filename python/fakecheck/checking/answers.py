"""Judges the real and the fake answer to one call."""

from fakecheck.checking.findings import Finding
from fakecheck.codec import Json
from fakecheck.engine import Engine
from fakecheck.search.call import Call
from fakecheck.search.changes import is_like
from fakecheck.search.prober import Prober
from fakecheck.search.samples import outline_of
from fakecheck.search.trial import Answer

# torch.library.custom_op checks this itself.
_ALIASING_ERROR = "may not alias any inputs"


class AnswerJudge:
    """`examples` are the calls that the user vouches for."""

    def __init__(self, prober: Prober, engine: Engine, examples: list[Call], *, valid_only: bool) -> None:
        self._prober, self._engine, self._op = prober, engine, prober.trial.op
        self.examples, self._valid_only = examples, valid_only

    def is_usual(self, call: Call) -> bool:
        return any(is_like(call, example) for example in self.examples)

    def is_unclaimed(self, call: Call, answer: Answer) -> bool:
        """The real kernel took the call, but the fake kernel's error says that the op isn't meant to."""
        if "error" not in (answer.fake or ()) or any(
            call.key == example.without_grad().key for example in self.examples
        ):
            return False
        return self._valid_only and (answer.rejected or not self.is_usual(call))

    def plain(self, call: Call) -> list[Finding]:
        answer = self._prober(call)
        found = self._of_schema(call, answer)
        if answer.fake is not None and not self.is_unclaimed(call, answer):
            found += self.differences(call, answer)
        for finding in found:
            finding.test = self.plain
        return found

    def invalid(self, call: Call) -> list[Finding]:
        """A call that the real kernel rejects, whatever the data."""
        calls = [call, *(call.filled(value) for value in (0, 1))]
        if any("error" not in self._prober(each).real or _ALIASING_ERROR in self._prober(each).error for each in calls):
            return []
        answer = self._prober.answer("both", call, False, None, True)
        found = self.differences(call, answer) if "outputs" in (answer.fake or ()) else []
        for finding in found:
            finding.test = self.invalid
        return found

    def differences(self, call: Call, answer: Answer, sample: Json | None = None) -> list[Finding]:
        fake = dict(answer.fake or {})
        outside, why = fake.pop("outside", None), fake.pop("why", None)
        if fake == answer.real and not outside:
            return []
        compared = self._engine.compare(sample or outline_of(self._op, call), answer.real, fake)
        rows = [("real", compared["real"]), ("fake", why or fake.get("error") or compared["subject"])]
        found = [Finding(kind, call, rows) for kind in compared["kinds"]]
        if outside:
            headline = "a size that data decides is outside the range that the fake kernel declares"
            found.append(Finding("range", call, [rows[0], ("fake", outside)], headline))
        return found

    def _of_schema(self, call: Call, answer: Answer) -> list[Finding]:
        schema = ("schema", str(self._op._schema))
        if _ALIASING_ERROR in answer.real.get("error", ""):
            rows = [("real", "raises, as an output is an input, a view of one, or a view of another output"), schema]
            return [Finding("schema", call, rows, "an output shares memory, which the schema doesn't declare")]
        if not answer.is_valid:
            return []
        slots = [slot for slot, _ in call.tensors]
        touched = [slots[n] for n in (*answer.written, *map(int, answer.real.get("changed", ()))) if n < len(slots)]
        if lies := [slot for slot in touched if not call.parameters[slot.argument].is_written]:
            rows = [("real", f"changes {call.name_of(lies[0])}"), schema]
            return [Finding("schema", call, rows, "the real kernel mutates an input, which the schema doesn't declare")]
        for position, output in enumerate(answer.real["outputs"]):
            shared = output.get("storage", len(slots)) if isinstance(output, dict) else len(slots)
            if shared < len(slots) and self._op._schema.arguments[slots[shared].argument].alias_info is None:
                rows = [("real", f"output {position} shares memory with {call.name_of(slots[shared])}"), schema]
                return [Finding("schema", call, rows, "an output shares memory, which the schema doesn't declare")]
        return []
