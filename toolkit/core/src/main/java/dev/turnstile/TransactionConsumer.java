package dev.turnstile;

/** The body of a block that returns nothing. */
@FunctionalInterface
public interface TransactionConsumer<X extends Exception> {
  void run(Transaction transaction) throws X;
}
