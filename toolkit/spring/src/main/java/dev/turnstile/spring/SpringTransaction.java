package dev.turnstile.spring;

import dev.turnstile.spi.ManagedTransaction;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.springframework.core.Ordered;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronization;

/** One of Spring's transactions, as the toolkit sees it. */
final class SpringTransaction implements ManagedTransaction, TransactionSynchronization {
  private final DataSource dataSource;
  private final ConnectionHolder holder;
  private final List<Runnable> checks = new ArrayList<>(2);
  private final List<Consumer<Boolean>> endActions = new ArrayList<>(4);
  private final List<Runnable> undoActions = new ArrayList<>(0);

  /** How many undo actions there were when each savepoint was made. */
  private final Map<Object, Integer> savepoints = new HashMap<>(0);

  private final long startedAt = System.nanoTime();
  private boolean locked;

  /** The driver's connection, from the moment when nothing stands in the way of the commit. */
  private @Nullable BaseConnection committingOn;

  private boolean committed;
  private boolean ended;

  SpringTransaction(DataSource dataSource, ConnectionHolder holder) {
    this.dataSource = dataSource;
    this.holder = holder;
  }

  boolean isOn(DataSource other) {
    return dataSource.equals(other);
  }

  boolean hasEnded() {
    return ended;
  }

  boolean wasLocked() {
    return locked;
  }

  boolean brokeInCommit() {
    return committingOn != null && !committed && committingOn.getQueryExecutor().isClosed();
  }

  @Override
  public Connection connection() {
    return holder.getConnection();
  }

  @Override
  public long startedAt() {
    return startedAt;
  }

  @Override
  public void beforeCommit(Runnable check) {
    checks.add(check);
  }

  @Override
  public void beforeCommit(boolean readOnly) {
    committingOn = null;
    checks.forEach(Runnable::run);
    if (!checks.isEmpty()) {
      committingOn = Unchecked.call(() -> connection().unwrap(BaseConnection.class));
    }
  }

  @Override
  public void afterEnd(Consumer<Boolean> action) {
    endActions.add(action);
  }

  @Override
  public void ifUndone(Runnable action) {
    undoActions.add(action);
  }

  @Override
  public void savepoint(Object savepoint) {
    savepoints.put(savepoint, undoActions.size());
  }

  @Override
  public void savepointRollback(Object savepoint) {
    int kept = savepoints.getOrDefault(savepoint, 0);
    while (undoActions.size() > kept) {
      undoActions.remove(undoActions.size() - 1).run();
    }
  }

  @Override
  public void lockTaken() {
    locked = true;
    if (SpringTransactions.HIBERNATE) {
      OpenEntities.refresh();
    }
  }

  /** A savepoint does not undo changes to entities, which would be flushed without the lock. */
  @Override
  public void rolledBackToSavepoint() {
    if (SpringTransactions.HIBERNATE) {
      OpenEntities.forbidCommit();
    }
  }

  /** First, so that the application's own callbacks find the locks free. */
  @Override
  public int getOrder() {
    return Ordered.HIGHEST_PRECEDENCE;
  }

  @Override
  public void afterCommit() {
    committed = true;
    afterCompletion(STATUS_COMMITTED);
  }

  @Override
  public void afterCompletion(int status) {
    if (!ended) {
      ended = true;
      endActions.forEach(action -> action.accept(status != STATUS_UNKNOWN));
    }
  }
}
