"""Workspaces with a long history, made quickly.

Two real runs give each case a right and a wrong answer. The history is dealt from those, case by case, inside the store.
"""

import contextlib
from pathlib import Path

from tests.projects import Project, number_of, numbered
from tests.servers import Server, fair_judge

SHAPES = (
    (1000, 200, True),
    (20, 10_000, False),
)  # runs, cases, and whether they are judged: each over a million scores
METRICS = ["exact_match", "token_f1"]
_PASSAGE = "Invoices are sent on the third working day of each month, to the address on the account. " * 3


class Answering:
    is_right = True

    def __call__(self, call):
        number = number_of(call)
        return {"a": f"a{number}" if self.is_right else "wrong", "c": [_PASSAGE, f"Question {number} is covered here."]}


@contextlib.contextmanager
def grown(folder, runs, cases, *, judged):
    """A project whose series s/p has a run for each of so many nights, with its servers up.

    Every 250 nights from the 150th, a fifth of the cases break for five. So they do for the last three.
    """
    service, project = Answering(), Project(Path(folder))
    servers = Server(service), Server(fair_judge)
    try:
        with contextlib.chdir(folder):
            project.model(servers[1], "judge", price={"per_call": 0.0001}, concurrency=16)
            for name, price in (("p", 0.002), ("cheap", 0.0005), ("dear", 0.01)):
                project.http(servers[0], name, contexts="c", concurrency=32, price={"per_call": price})
            rows = [row | {"tags": [f"topic-{i % 10}"]} for i, row in enumerate(numbered(cases))]
            scoring = (
                {"metrics": METRICS, "judges": {"truthfulness": "judge", "informativeness": "judge"}}
                if judged
                else {"metrics": [*METRICS, "contains", {"regex": {"pattern": r"\d"}}]}
            )
            project.suite(rows, **scoring, require={"exact_match": {"min": 0.6, "max_drop": 0.05}}, current="p")
            for name in ("cheap", "dear"):
                project.json("run", "s", name)
            right = project.run()["run_id"]
            service.is_right = False
            wrong = project.run()["run_id"]
            service.is_right = True
            project.change(_dealt(right, wrong, runs))
            project("drift", "s", "p", code=None)  # as the daemon would have, last night
        yield project
    finally:
        for server in servers:
            server.stop()


def scores_in(project):
    with contextlib.chdir(project.root):
        return project.sql("SELECT count(*) FROM scores")[0][0]


def _dealt(right, wrong, runs):
    """70% of the cases always pass, 10% always fail, and the rest pass half the time."""
    return f"""
        CREATE TEMP TABLE nights AS
        SELECT night, at_time, strftime(at_time, '%Y%m%d-%H%M%S-') || printf('%06x', night) AS new_id,
               night % 250 BETWEEN 150 AND 154 OR night >= {runs - 3} AS is_bad
        FROM (SELECT range AS night, now()::TIMESTAMP - to_days(({runs} - range)::INTEGER) AS at_time FROM range({runs}));
        CREATE TEMP TABLE dealt AS
        SELECT night, new_id, case_id, if(
            digit < 1 OR (digit < 3 AND hash(night || case_id) % 2 = 0) OR (is_bad AND digit > 7), '{wrong}', '{right}'
        ) AS run_id
        FROM nights, (SELECT case_id, case_id[2:]::INTEGER % 10 AS digit FROM answers WHERE run_id = '{right}');
        INSERT INTO runs SELECT runs.* REPLACE (new_id AS run_id, at_time AS started_at, at_time AS finished_at)
        FROM runs, nights WHERE run_id = '{right}' ORDER BY night;
        INSERT INTO answers SELECT answers.* REPLACE (new_id AS run_id, latency * (0.9 + random() / 5) AS latency)
        FROM dealt JOIN answers USING (run_id, case_id) ORDER BY night;
        INSERT INTO scores SELECT scores.* REPLACE (new_id AS run_id)
        FROM dealt JOIN scores USING (run_id, case_id) ORDER BY night;
        -- As if every answer had been new, each night leaves its own verdicts behind, and those on 16 anchors a judge.
        INSERT INTO verdicts SELECT verdicts.* EXCLUDE (place) REPLACE (
            new_id AS run_id, md5(new_id || verdict_id)[:20] AS verdict_id, at_time AS judged_at, place <= 16 AS anchor,
            if(place <= 16, key, md5(new_id || key)[:20]) AS key
        ) FROM (SELECT *, row_number() OVER (PARTITION BY judge ORDER BY key) AS place FROM verdicts WHERE run_id = '{wrong}')
            AS verdicts, nights ORDER BY night;
        UPDATE runs SET in_series = false WHERE run_id IN ('{right}', '{wrong}');
        CHECKPOINT;
    """
