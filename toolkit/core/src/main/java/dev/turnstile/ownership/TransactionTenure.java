package dev.turnstile.ownership;

import dev.turnstile.queue.Target;
import dev.turnstile.transaction.OpenTransaction;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** A lock that a transaction holds, and that ends with it. */
final class TransactionTenure extends Tenure {
  private final OpenTransaction transaction;

  TransactionTenure(Target target, OpenTransaction transaction) {
    super(target);
    this.transaction = transaction;
  }

  @Override
  boolean confirm(long after) {
    return transaction.holds(target);
  }

  @Override
  boolean confirmUnlessFresh() {
    return transaction.holds(target);
  }

  /** A block hears at its next statement. */
  @Override
  @Nullable SQLException listen(long now) {
    return null;
  }

  @Override
  OpenTransaction transaction() {
    return transaction;
  }
}
