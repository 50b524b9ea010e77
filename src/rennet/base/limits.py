"""Size limits on input. Each is checked from a header or a listing, before any real work."""

# Phones make photographs of 200 megapixels.
MOST_PIXELS = 250_000_000
# The longest side: nearly four times a JPEG's. A thin strip can't be shrunk, so is scored whole.
MOST_SIDE = 250_000
# Above an uncompressed 16-bit photograph of 150 megapixels. It keeps stray videos out.
MOST_BYTES = 1 << 30
# A table that the user gives as text. The pinned split of 1.66 million images fits.
MOST_TABLE_BYTES = 180_000_000
MOST_TABLE_LINES = 2_000_000
# A zip, or an archive's tars and Parquet together, may unpack to MOST_BYTES plus this many times
# their own size. Photographs hardly compress.
MOST_EXPANSION = 100
# Links can multiply even empty files, so towards that limit each file counts for this much more.
ENTRY_BYTES = 4096
# The .json, .txt or .cls beside one image. A longer one is no record of it.
MOST_RECORD_BYTES = 1 << 20
# Folders inside folders. Far below the depth at which Python's own walks exhaust its stack.
MOST_DEPTH = 100

TOO_MANY_BYTES = f"more than {MOST_BYTES:,} bytes"
