"""Says why each turn that is not done is not."""

import re
from collections import Counter, defaultdict


def not_done(schedules, rows, calls):
    """Counts them by path, by the last row's state and words, and by what the service last answered."""
    paths, rows_by_turn = {view.id: view.path for view in schedules}, defaultdict(list)
    answers = {call.turn: call.status for call in sorted(calls, key=lambda call: call.at)}
    for row in rows:
        rows_by_turn[row.schedule_id, row.turn_id or row.id].append(row)
    found = Counter()
    for (job, turn), own in rows_by_turn.items():
        if all(row.state != "done" for row in own):
            last = max(own, key=lambda row: int(row.id.rpartition("-")[2]))
            words = re.sub(r"node [abc]", "a node", re.sub(r"^[\d.ms ]+ late|:\d+", "", last.detail))
            answer = f"last answered {answers[turn]}" if turn in answers else "never received"
            found[paths.get(job, "(deleted)"), last.state, words, answer] += last.turns or 1
    return found
