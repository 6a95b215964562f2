-- The sum of the versions that a node has applied; NULL until it serves.
ALTER TABLE nodes ADD COLUMN applied BIGINT;
