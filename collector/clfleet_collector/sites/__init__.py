"""Several collectors' results in one shared folder of Parquet files: see docs/sites.md."""

FILES = "site={site}/month=*/part-*.parquet"
DIGEST_MODULUS = 2**64
