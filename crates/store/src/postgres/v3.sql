-- The proxy's older state does not say whose it is, so it is discarded. Unlike a DELETE, this also
-- removes the table's files.
TRUNCATE foldback_state;
