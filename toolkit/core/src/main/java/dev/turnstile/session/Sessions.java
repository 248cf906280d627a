package dev.turnstile.session;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.turnstile.LockInterruptedException;
import dev.turnstile.base.Watchdog;
import dev.turnstile.jdbc.PrivatePool;
import dev.turnstile.jdbc.Server;
import dev.turnstile.jdbc.SqlErrors;
import dev.turnstile.queue.Queues;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Shares the private connections out. A carrier holds many locks and never waits. A seat waits for
 * one lock, and then holds only that one. There is always room for one carrier.
 */
public final class Sessions implements Watchdog.Duty {
  private static final int MAX_CARRIERS = 4;
  private static final long PAUSE_AFTER_FAILED_OPEN = SECONDS.toNanos(1);

  private final PrivatePool pool;
  private final Supplier<LockConnection> connect;
  private final Executor workers;
  private final long idleLimit;

  private final List<Session> carriers = new CopyOnWriteArrayList<>();

  // Guarded by this.
  private final Set<Session> all = new HashSet<>();
  private final Deque<Session> idleSeats = new ArrayDeque<>();
  private int openingSeats;
  private boolean closed;
  private volatile @Nullable CompletableFuture<Void> openingCarrier;
  private volatile long noGrowthUntil = System.nanoTime();

  public Sessions(PrivatePool pool, Server server, boolean sessionPooling, Executor workers) {
    this.pool = pool;
    this.connect = () -> LockConnection.open(pool, server, sessionPooling);
    this.workers = workers;
    this.idleLimit = pool.idleLimit().toNanos();
  }

  /** A carrier, preferably an idle one, that stays a carrier until it is {@link #release}d. */
  Session pinCarrier() {
    while (true) {
      Session choice = null;
      int seen = 0;
      for (Session carrier : carriers) {
        if (!carrier.isBusy() && pin(carrier)) {
          return carrier;
        }
        choice = ThreadLocalRandom.current().nextInt(++seen) == 0 ? carrier : choice;
      }
      if (choice == null) {
        awaitCarrier(grow());
      } else if (pin(choice)) {
        if (seen < MAX_CARRIERS
            && openingCarrier == null
            && System.nanoTime() - noGrowthUntil > 0) {
          CompletableFuture<Void> unused = grow();
        }
        return choice;
      }
    }
  }

  private static boolean pin(Session carrier) {
    return carrier.pins.getAndUpdate(pins -> pins < 0 ? pins : pins + 1) >= 0;
  }

  private static void awaitCarrier(CompletableFuture<Void> opening) {
    try {
      opening.get();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new LockInterruptedException("Interrupted while waiting for a connection");
    } catch (ExecutionException e) {
      throw e.getCause() instanceof RuntimeException failure
          ? failure
          : new IllegalStateException(e);
    }
  }

  /** Adds a carrier in the background, if there is room. */
  private synchronized CompletableFuture<Void> grow() {
    if (closed) {
      throw Queues.closedException();
    }
    if (openingCarrier != null) {
      return openingCarrier;
    }
    if (carriers.isEmpty() || all.size() + openingSeats < pool.sessionBudget()) {
      openingCarrier = CompletableFuture.runAsync(this::openCarrier, workers);
      return openingCarrier;
    }
    // Waiters have the rest. An idle seat is left to them, since they would only take it back.
    return CompletableFuture.completedFuture(null);
  }

  private void openCarrier() {
    Session carrier = null;
    try {
      carrier = open();
    } finally {
      synchronized (this) {
        openingCarrier = null;
        if (carrier != null && adopt(carrier)) {
          carrier.pins.set(0);
          carriers.add(carrier);
        }
      }
    }
  }

  /** Reserves a seat, to be had from the supplier on a worker, or returns null if there is none. */
  synchronized @Nullable Supplier<Session> reserveSeat() {
    Session idle = idleSeats.pollLast();
    if (idle != null) {
      return () -> idle;
    }
    int forCarrier = openingCarrier != null || carriers.isEmpty() ? 1 : 0;
    if (all.size() + openingSeats + forCarrier < pool.sessionBudget()
        && System.nanoTime() - noGrowthUntil > 0) {
      openingSeats++;
      return this::openSeat;
    }
    for (Session carrier : carriers) {
      if (carriers.size() > 1 && carrier.pins.compareAndSet(0, -1)) {
        carriers.remove(carrier);
        return () -> carrier;
      }
    }
    return null;
  }

  private Session openSeat() {
    Session seat = null;
    try {
      seat = open();
      return seat;
    } finally {
      synchronized (this) {
        openingSeats--;
        if (seat != null) {
          adopt(seat);
        }
      }
    }
  }

  private Session open() {
    try {
      return new Session(connect.get(), workers, this::forget);
    } catch (RuntimeException e) {
      noGrowthUntil = System.nanoTime() + PAUSE_AFTER_FAILED_OPEN;
      throw e;
    }
  }

  private boolean adopt(Session session) {
    if (closed) {
      session.close();
      return false;
    }
    return all.add(session);
  }

  /** Gives back pins on a carrier, or a seat that holds nothing. */
  void release(Session session, int pins) {
    if (session.pins.get() >= 0) {
      session.pins.addAndGet(-pins);
    } else {
      synchronized (this) {
        if (all.contains(session)) {
          idleSeats.addLast(session);
        }
      }
    }
  }

  private synchronized void forget(Session session) {
    all.remove(session);
    carriers.remove(session);
    idleSeats.remove(session);
    SQLException cause = session.endedBy();
    if (cause != null && SqlErrors.isSilence(cause)) {
      // Each of the others would cost its next caller the same wait.
      closeIdle(idle -> true);
    }
  }

  @Override
  public synchronized boolean check(long now) {
    closeIdle(session -> now - session.heardAt() > idleLimit);
    return pool.isSharedWithApplication() && !all.isEmpty();
  }

  private void closeIdle(Predicate<Session> which) {
    for (Session session : all) {
      if (which.test(session) && (idleSeats.remove(session) || session.pins.compareAndSet(0, -1))) {
        carriers.remove(session);
        session.close();
      }
    }
  }

  /** Frees every lock and connection. */
  public void close() {
    List<Session.Request> closing;
    synchronized (this) {
      closed = true;
      carriers.clear();
      idleSeats.clear();
      closing = all.stream().map(Session::close).toList();
    }
    closing.forEach(Session.Request::await);
  }
}
