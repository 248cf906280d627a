package dev.turnstile;

import java.util.List;

/**
 * Shows the locks of the whole database, as view {@code turnstile.locks} does. It takes no lock.
 */
public interface Inspector {
  /** Every lock that is held or awaited on the server, by path. */
  List<LockStatus> list();

  /** How many threads of this service are queued in memory, which the server sees only in part. */
  int waitingThreads();

  /** The lock, semaphore permits and counter of this name that are held or awaited. */
  List<LockStatus> show(LockName name);

  /**
   * Ends a database session, if it still holds this lock. It loses all its other locks too.
   *
   * @param backend see {@link LockStatus.Session#backend}
   * @return false if the session does not hold the lock
   */
  boolean evict(LockName name, int backend);
}
