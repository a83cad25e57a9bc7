"""Compare the first release with this code on deadline night: visitors' leaderboards, and a rush of uploads.

Give `sqlite` or `postgresql` to measure on only one database.
"""

import sys

from benchmarks.serving import sites, uploads, visitors

RUSHES = uploads.ROUNDS * (len(uploads.WAYS) + 1)
QUOTA = RUSHES + 2


def main() -> None:
    for database in sys.argv[1:] or sites.DATABASES:
        print(f"On {database}:")
        with sites.old_and_new(database, teams=sites.RANKED_TEAMS + uploads.UPLOADS, quota=QUOTA) as (
            old,
            new,
        ):
            visitors.compare(old, new)
            uploads.compare_rates(old, new)
            uploads.time_pages(old)
            uploads.time_pages(new)
            uploads.check_quotas(new, left=QUOTA - RUSHES)


if __name__ == "__main__":
    main()
