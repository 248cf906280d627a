package dev.turnstile;

import java.sql.Connection;

/** The transaction of a block. */
public interface Transaction {
  /** The connection that holds the lock. It refuses to be committed, rolled back or closed. */
  Connection connection();
}
