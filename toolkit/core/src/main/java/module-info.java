/** Locks, blocks, counters and properties on PostgreSQL. */
module dev.turnstile {
  requires com.zaxxer.hikari;
  requires org.postgresql.jdbc;
  requires org.slf4j;
  requires transitive java.sql;
  requires transitive org.jspecify;

  exports dev.turnstile;
  exports dev.turnstile.spi;
}
