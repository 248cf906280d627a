package dev.turnstile.spring;

import static java.util.Objects.requireNonNull;

import dev.turnstile.Acquirable;
import dev.turnstile.Hold;
import dev.turnstile.Lock;
import dev.turnstile.LockService;
import dev.turnstile.LockTimeoutException;
import dev.turnstile.spi.ManagedTransaction;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.transaction.interceptor.TransactionInterceptor;

/** Runs a method under its lock. It stands just outside the transaction advice. */
record LockingInterceptor(
    Supplier<Services> services,
    Function<Method, Optional<LockedMethod>> lookup,
    Class<?> type,
    @Nullable TransactionInterceptor transactional)
    implements MethodInterceptor {
  record Services(LockService locks, SpringTransactions transactions, Duration defaultWait) {}

  /** One call on its way from this advice, through the transaction advice, to the method. */
  private static final class Passage {
    private @Nullable Supplier<@Nullable Object> blockWork;
    private @Nullable MethodInvocation rest;
    private boolean entered;
  }

  private static final String PASSAGE = Passage.class.getName();

  @Override
  public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
    ProxyMethodInvocation call = (ProxyMethodInvocation) invocation;
    Services with = services.get();
    LockedMethod method = lookup.apply(call.getMethod()).orElseThrow();
    Duration wait = Objects.requireNonNullElse(method.patience(), with.defaultWait());
    Passage passage = new Passage();
    if (method instanceof LockedMethod.Once once) {
      Lock lock = with.locks().script().lock(once.name());
      lock.job()
          .once(
              once.period(),
              wait,
              run ->
                  Unchecked.call(
                      () ->
                          attribute(call) == null
                              ? call.proceed()
                              : locked(lock, wait, call, passage)));
      return null;
    }
    LockedMethod.Plain plain = (LockedMethod.Plain) method;
    try {
      return locked(plain.resolve(with.locks(), call.getArguments()), wait, call, passage);
    } catch (LockTimeoutException busy) {
      // Once the method has been entered, the timeout is that of some other lock.
      if (passage.entered || !plain.skipsWhenBusy()) {
        throw busy;
      }
      return plain.skipResult();
    }
  }

  private @Nullable TransactionAttribute attribute(MethodInvocation call) {
    return transactional == null || transactional.getTransactionAttributeSource() == null
        ? null
        : transactional
            .getTransactionAttributeSource()
            .getTransactionAttribute(call.getMethod(), type);
  }

  @SuppressWarnings(
      "NullAway") // A block may return null, which NullAway cannot see through a type variable.
  private @Nullable Object locked(
      Acquirable target, Duration wait, ProxyMethodInvocation call, Passage passage)
      throws Throwable {
    TransactionAttribute attribute = attribute(call);
    int propagation =
        attribute == null
            ? TransactionDefinition.PROPAGATION_REQUIRED
            : attribute.getPropagationBehavior();
    ManagedTransaction current = services.get().transactions().current();
    boolean withoutTransaction =
        propagation == TransactionDefinition.PROPAGATION_NOT_SUPPORTED
            || propagation == TransactionDefinition.PROPAGATION_NEVER;
    if (withoutTransaction || !(target instanceof Lock lock)) {
      try (Hold hold = target.acquire(wait)) {
        return enter(passage, call);
      }
    }
    if (current != null && propagation != TransactionDefinition.PROPAGATION_REQUIRES_NEW) {
      lock.lockForTransaction(current.connection(), wait);
      return enter(passage, call);
    }
    if (attribute == null || propagation == TransactionDefinition.PROPAGATION_SUPPORTS) {
      return lock.inTransaction(wait, transaction -> Unchecked.call(() -> enter(passage, call)));
    }
    // The block has the transaction advice begin each of its attempts, so every rule of that holds.
    SpringTransactions.Starter advice =
        work -> {
          passage.blockWork = work;
          ProxyMethodInvocation attempt = (ProxyMethodInvocation) call.invocableClone();
          attempt.setUserAttribute(PASSAGE, passage);
          return Unchecked.call(attempt::proceed);
        };
    return SpringTransactions.startingWith(
        advice,
        () ->
            lock.inTransaction(
                wait,
                transaction -> Unchecked.call(() -> enter(passage, requireNonNull(passage.rest)))));
  }

  private static @Nullable Object enter(Passage passage, MethodInvocation rest) throws Throwable {
    passage.entered = true;
    return rest.proceed();
  }

  /** The advice just inside the transaction advice, where a block takes its lock. */
  static @Nullable Object insideTransaction(MethodInvocation call) throws Throwable {
    if (((ProxyMethodInvocation) call).getUserAttribute(PASSAGE) instanceof Passage passage
        && !passage.entered) {
      passage.rest = call;
      return requireNonNull(passage.blockWork).get();
    }
    return call.proceed();
  }
}
