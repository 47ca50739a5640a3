"""Whole programs, timed from outside: `python -m benchmarks.program ENGINE FOLDER TASK [FILE]`."""

import sys

from benchmarks.engines import LOADERS, peak_megabytes


def count_file(engine: str, folder: str, file: str) -> None:
    if engine == "tokmill":
        from tokmill.cli import main

        sys.argv[1:] = ["count", folder, file]
        return main()
    import json
    from itertools import islice

    count, total = LOADERS[engine](folder)["count"], 0
    with open(file, "rb") as lines:
        while texts := [json.loads(line)["text"] for line in islice(lines, 1000)]:
            total += sum(count(texts))
    return print(total)


if __name__ == "__main__":
    engine, folder, task, *files = sys.argv[1:]
    try:
        if task == "command":
            count_file(engine, folder, *files)
        else:
            jobs = LOADERS[engine](folder)
            ids = jobs["short"]("Hello there, world.")
            print(jobs["decode"](ids) if task == "first_text" else ids)
    finally:
        print(peak_megabytes())
