-- The service's own table. Seawall creates those for its keys, leases and fences.
CREATE TABLE stock (levels text);
INSERT INTO stock VALUES (NULL);
