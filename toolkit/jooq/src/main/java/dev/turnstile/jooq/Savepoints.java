package dev.turnstile.jooq;

import java.sql.Savepoint;
import org.jooq.TransactionContext;
import org.jooq.TransactionProvider;
import org.jooq.impl.DefaultConnectionProvider;

/** Inside a block, jOOQ's transactions are savepoints, since only the block may commit. */
record Savepoints(DefaultConnectionProvider connection) implements TransactionProvider {
  private record Nested(Savepoint savepoint) implements org.jooq.Transaction {}

  @Override
  public void begin(TransactionContext context) {
    context.transaction(new Nested(connection.setSavepoint()));
  }

  @Override
  public void commit(TransactionContext context) {
    connection.releaseSavepoint(((Nested) context.transaction()).savepoint());
  }

  @Override
  public void rollback(TransactionContext context) {
    if (context.transaction() instanceof Nested nested) {
      connection.rollback(nested.savepoint());
    }
  }
}
