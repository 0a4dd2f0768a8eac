"""Dictionaries, JSON, regular expressions, heaps and exceptions. Usage: work.py SIZE"""

import sys


def one_round(seed: int) -> int:
    # Imported here, so that a size of 0 is the interpreter's start alone.
    import heapq
    import json
    import re

    edges: dict[int, list[tuple[int, int]]] = {}
    for node in range(300):
        for _ in range(4):
            seed = seed * 16807 % 2147483647
            edges.setdefault(node, []).append((seed % 300, seed % 50 + 1))
    distance: dict[int, int] = {}
    queue = [(0, 0)]
    while queue:
        cost, node = heapq.heappop(queue)
        try:
            distance[node]
        except KeyError:
            distance[node] = cost
            for target, weight in edges[node]:
                heapq.heappush(queue, (cost + weight, target))
    text = json.dumps({f"n{node}": [cost, edges[node]] for node, cost in sorted(distance.items())})
    costs: int = sum(entry[0] for entry in json.loads(text).values())
    return costs + len(re.findall(r"n\d*7", text))


print(sum(one_round(seed + 1) for seed in range(int(sys.argv[1]))))
