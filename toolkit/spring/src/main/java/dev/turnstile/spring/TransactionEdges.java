package dev.turnstile.spring;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;

/** Follows every transaction from its very start to its last moment before the commit. */
record TransactionEdges(Supplier<SpringTransactions> transactions)
    implements BeanPostProcessor, TransactionExecutionListener {

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof AbstractPlatformTransactionManager manager) {
      manager.addListener(this);
    }
    return bean;
  }

  /** A transaction that was first seen from an after-commit callback would seem to be open. */
  @Override
  public void afterBegin(TransactionExecution execution, @Nullable Throwable failure) {
    if (failure == null) {
      transactions.get().current();
    }
  }

  /** The application's own callbacks have run by now, and may have aborted the transaction. */
  @Override
  public void beforeCommit(TransactionExecution execution) {
    if (execution.isNewTransaction()
        && transactions.get().current() instanceof SpringTransaction transaction) {
      transaction.beforeCommit(execution.isReadOnly());
    }
  }
}
