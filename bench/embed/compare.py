"""Compare the registry's embeddings with sentence-transformers, and models with each other.

speed    agreement of the vectors and CPU time on one core, taking turns on the same texts
quality  nDCG@5 of ranking by cosine alone

A set is a folder with cards.jsonl and queries.jsonl, as for `registry eval`.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import numpy.typing as npt
import torch
from sentence_transformers import SentenceTransformer

Vectors = npt.NDArray[np.float32]

QUERY, DOCUMENT = 0, 1
MIN_COSINE = 0.9995
TOP = 5


@dataclass
class LabelledSet:
    skills: list[str]
    queries: list[str]
    relevant: list[set[int]]


def read_set(folder: Path, sample: int) -> LabelledSet:
    skills: list[str] = []
    position: dict[tuple[str, str], int] = {}
    for line in (folder / "cards.jsonl").read_text("utf-8").splitlines():
        card = json.loads(line)
        for skill in card["skills"]:
            position[card["name"], skill["id"]] = len(skills)
            name = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", skill["name"])
            skills.append(f"{name}: {skill['description']}")
    rows = [json.loads(line) for line in (folder / "queries.jsonl").read_text("utf-8").splitlines()]
    rows = random.Random(1).sample(rows, min(sample, len(rows)))
    relevant = [{position[r["agent"], r["skill"]] for r in row["relevant"]} for row in rows]
    return LabelledSet(skills, [row["query"] for row in rows], relevant)


class Reference:
    """A model run by sentence-transformers."""

    def __init__(self, name: str) -> None:
        self.model = SentenceTransformer(name, device="cpu")
        self.prompts = ("query: ", "passage: ") if "e5-" in name else ("", "")

    def embed(self, role: int, texts: list[str]) -> tuple[Vectors, float]:
        start = time.process_time()
        vectors = self.model.encode(texts, prompt=self.prompts[role], normalize_embeddings=True)
        return np.asarray(vectors, dtype=np.float32), time.process_time() - start


@dataclass
class Registry:
    """A model run by main.go."""

    requests: IO[str]
    replies: IO[str]

    def embed(self, role: int, texts: list[str]) -> tuple[Vectors, float]:
        print(json.dumps({"role": role, "texts": texts}), file=self.requests, flush=True)
        reply = json.loads(self.replies.readline())
        return np.array(reply["vectors"], dtype=np.float32), reply["seconds"]


def race(ours: Registry, theirs: Reference, data: LabelledSet) -> list[str]:
    skills = data.skills[:512]
    turns = [(QUERY, [query]) for query in data.queries] + [(DOCUMENT, skills)]
    seconds, worst = [], 1.0
    for role, texts in turns:
        (a, a_seconds), (b, b_seconds) = ours.embed(role, texts), theirs.embed(role, texts)
        seconds.append((a_seconds, b_seconds))
        worst = min(worst, float((a * b).sum(axis=1).min()))
    if worst < MIN_COSINE:
        raise SystemExit(f"the vectors disagree: cosine {worst:.5f}")
    median, p99 = np.percentile(np.array(seconds[:-1]) * 1000, [50, 99], axis=0)
    rate = len(skills) / np.array(seconds[-1])
    return [
        f"{worst:.5f}",
        f"{median[0]:.1f} / {median[1]:.1f}",
        f"{p99[0]:.1f} / {p99[1]:.1f}",
        f"{median[0] / median[1]:.2f}",
        f"{rate[0]:.0f} / {rate[1]:.0f}",
    ]


def speed(models: list[str], data: LabelledSet) -> None:
    print("Pairs are registry / sentence-transformers.")
    row("model", "lowest cosine", "query ms, median", "query ms, p99", "ratio", "skills/s")
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "embed"
        subprocess.run(["go", "build", "-o", binary, "."], cwd=Path(__file__).parent, check=True)
        for name in models:
            with subprocess.Popen(
                [str(binary), name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={**os.environ, "GOMAXPROCS": "1"},
            ) as process:
                assert process.stdin and process.stdout
                ours = Registry(process.stdin, process.stdout)
                row(Path(name).name, *race(ours, Reference(name), data))


def ndcg(model: Reference, data: LabelledSet) -> float:
    scores = model.embed(QUERY, data.queries)[0] @ model.embed(DOCUMENT, data.skills)[0].T
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    total = 0.0
    for ranking, relevant in zip(np.argsort(-scores)[:, :TOP], data.relevant, strict=True):
        gain = sum(discounts[rank] for rank, skill in enumerate(ranking) if skill in relevant)
        total += float(gain / discounts[: len(relevant)].sum())
    return total / len(data.queries)


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=["speed", "quality"])
    parser.add_argument("models", nargs="+", help="owner/name or a folder")
    parser.add_argument("--set", type=Path, action="append", required=True, dest="sets")
    parser.add_argument("--sample", type=int, default=500, help="requests to take from each set")
    args = parser.parse_args()
    torch.set_num_threads(1)
    sets = [read_set(folder, args.sample) for folder in args.sets]
    if args.mode == "speed":
        for data in sets:
            speed(args.models, data)
        return
    row("model", *(folder.name for folder in args.sets))
    for name in args.models:
        model = Reference(name)
        row(Path(name).name, *(f"{ndcg(model, data):.3f}" for data in sets))


if __name__ == "__main__":
    main()
