package dev.turnstile;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;

/**
 * Work that is done once for each period, whichever host asks. The body runs on the calling thread,
 * under the job's lock, and is interrupted if that is lost. A run that fails or dies leaves the
 * period open, so the body must be able to pick up after a part of its work.
 */
public interface Job {
  /**
   * Runs the body unless the period is done. While another host has the lock it stands by for up to
   * {@code wait}, and takes over if that host does not finish.
   *
   * @throws LockLostException if the lock was lost; the period stays open
   * @throws IllegalStateException inside a transaction
   */
  <X extends Exception> JobResult once(String period, Duration wait, Body<X> body) throws X;

  /** Runs once for the period that the database's clock is in at the time of the call. */
  default <X extends Exception> JobResult once(JobPeriod period, Duration wait, Body<X> body)
      throws X {
    return once(period.at(databaseTime()), wait, body);
  }

  /** Like {@link #once(String, Duration, Body)}, but also runs if the period is done. */
  <X extends Exception> JobResult rerun(String period, Duration wait, Body<X> body) throws X;

  /** The time by the clock that all hosts share. */
  Instant databaseTime();

  Optional<JobRecord> lastSuccess();

  /** The latest attempts, newest first. */
  List<JobRecord> history(int limit);

  /**
   * Forgets attempts that ended longer ago than this, except the last success. A forgotten period
   * counts as open again.
   *
   * @return how many were forgotten
   */
  int prune(Duration olderThan);

  /** The work of one period. */
  @FunctionalInterface
  interface Body<X extends Exception> {
    void run(JobRun run) throws X;
  }
}
