package dev.turnstile;

import org.jspecify.annotations.Nullable;

/** The body of a block that returns a value. */
@FunctionalInterface
public interface TransactionCallback<T extends @Nullable Object, X extends Exception> {
  T run(Transaction transaction) throws X;
}
