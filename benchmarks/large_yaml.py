"""An apply into a Goose file of up to 100,000 keys, beside one parse of it. Exits with 1 if a target is missed."""

import sys

from measure import machine, print_table, scratch_home, verdict

SIZES, TIMES_A_PARSE, NOISE = (25_000, 50_000, 100_000), 3, 1.5
CONFIG = ".config/goose/config.yaml"
PARSE = "import sys; from ruamel.yaml import YAML; YAML(typ='safe', pure=True).compose(open(sys.argv[1]).read())"


def main() -> int:
    print(machine(), end="\n\n")
    rows: dict[int, tuple[float, float, float]] = {}
    for size in SIZES:
        with scratch_home() as home:
            home.write(CONFIG, "".join(f"k{number}: {number % 10}\n" for number in range(size)))
            home.write("agentform.yaml", "version: 1\nagents: [goose]\nservers: {notes: {command: notes}}\n")
            parse, apply = home.cost([sys.executable, "-c", PARSE, CONFIG], {}), home.run("apply", "--yes")
        rows[size] = parse.cpu_seconds, apply.cpu_seconds, apply.peak_megabytes
    print_table("Keys", ["Parse, s", "Apply, s", "Apply, MB"], {f"{size:,}": row for size, row in rows.items()})
    few, some, many = (rows[size][1] for size in SIZES)
    growth = (many - some) / 2 / (some - few)
    return verdict(
        {"times one parse": (many / rows[SIZES[-1]][0], TIMES_A_PARSE), "growth (1 is linear)": (growth, NOISE)}
    )


if __name__ == "__main__":
    sys.exit(main())
