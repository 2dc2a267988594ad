"""Measured rows, kept as one JSON file a machine so that a partial run replaces only its own."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from writerid_fast.storage.atomic import replacing


@dataclass
class Timing:
    name: str = "ours"
    seconds: float | None = None
    agrees: bool = False
    agreement: str = ""
    problem: str = ""


@dataclass
class Result:
    interface: str
    variant: str
    shape: str
    ours: Timing = field(default_factory=Timing)
    peers: list[Timing] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.interface}: {self.variant}"

    @property
    def rival(self) -> Timing | None:
        """The fastest peer whose result agrees with ours."""
        timed = (peer for peer in self.peers if peer.seconds and peer.agrees)
        return min(timed, key=lambda peer: peer.seconds or 0, default=None)

    @property
    def ratio(self) -> float | None:
        return (
            self.rival.seconds / self.ours.seconds if self.rival and self.rival.seconds and self.ours.seconds else None
        )

    @property
    def failed(self) -> bool:
        """Ours broke, or peers ran and none agreed."""
        return self.ours.problem.startswith("failed") or (not self.rival and any(peer.seconds for peer in self.peers))


@dataclass
class Sheet:
    """One machine's results, by the rows' names."""

    machine: str
    device: str
    software: str = ""
    results: dict[str, Result] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        head, *lines = map(json.loads, path.read_text().splitlines())
        results = [
            Result(**{**line, "ours": Timing(**line["ours"]), "peers": [Timing(**peer) for peer in line["peers"]]})
            for line in lines
        ]
        return cls(**head, results={result.name: result for result in results})

    def path(self, folder: Path) -> Path:
        return folder / f"{self.device}-{'-'.join(re.findall(r'[a-z0-9]+', self.machine.lower()))}.jsonl"

    def write(self, folder: Path, order: list[str]) -> None:
        """In the order given. Rows that the sweep no longer has are dropped."""
        head = {"machine": self.machine, "device": self.device, "software": self.software}
        lines = [head, *(asdict(self.results[name]) for name in order if name in self.results)]
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(folder)) as unfinished:
            unfinished.write_text("".join(json.dumps(line) + "\n" for line in lines))
