package dev.turnstile;

/** One acquisition of a lock, for long work. It belongs to the thread that acquired it. */
public interface Hold extends AutoCloseable {
  /** Asks the database whether the lock is still held. Once false, it stays false. */
  boolean isHeld();

  /** Runs the callback once, on a toolkit thread, if the lock is or gets lost before the close. */
  Hold onLost(Runnable callback);

  /** Interrupts the owning thread if the lock gets lost before it is released. */
  Hold interruptOnLoss();

  /**
   * A number higher than that of every earlier holder, for a resource outside the database to
   * check. It is drawn on the first call and stays the same.
   *
   * @throws LockLostException if the hold cannot be confirmed
   */
  long fencingToken();

  /**
   * Gives the hold up to whichever thread calls {@link #attach} or {@link #close}. Until then it
   * belongs to no thread and no execution, so nothing else releases it.
   *
   * @throws IllegalStateException inside a transaction, or if the thread has another hold on the
   *     lock
   */
  void detach();

  /** Makes the calling thread the owner of a detached hold. */
  void attach();

  /**
   * Ends this hold. The lock is freed when its last hold ends, or with the current transaction if
   * there is one. Closing twice does nothing.
   *
   * @throws IllegalStateException if another thread owns the hold
   */
  @Override
  void close();
}
