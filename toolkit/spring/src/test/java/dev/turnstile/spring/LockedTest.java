package dev.turnstile.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.turnstile.CommitUnknownException;
import dev.turnstile.Counter;
import dev.turnstile.Hold;
import dev.turnstile.Lock;
import dev.turnstile.LockService;
import dev.turnstile.LockTimeoutException;
import dev.turnstile.ScopeKind;
import dev.turnstile.jooq.JooqLocks;
import dev.turnstile.testing.TcpProxy;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.jooq.DSLContext;
import org.jooq.SQLDialect;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.IsolationLevelDataSourceRouter;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

class LockedTest extends SpringTest {
  interface Body {
    void run() throws Exception;
  }

  record Order(long id, List<String> seats) {}

  static class Shop {
    @Locked
    @Transactional
    void transactional(Body body) throws Exception {
      body.run();
    }

    @Locked
    void bare(Body body) throws Exception {
      body.run();
    }

    @Locked
    @Transactional(isolation = Isolation.REPEATABLE_READ)
    void repeatable(Body body) throws Exception {
      body.run();
    }

    @Locked(name = "own")
    @Transactional(propagation = Propagation.REQUIRES_NEW)
    void apart(Body body) throws Exception {
      body.run();
    }

    @Locked
    @Transactional(propagation = Propagation.NOT_SUPPORTED)
    void withoutTransaction(Body body) throws Exception {
      body.run();
    }

    @Locked(
        scope = ScopeKind.DOCUMENT,
        id = "#order.id",
        name = "#order.seats",
        waitFor = "${shop.wait:0}",
        whenBusy = Locked.WhenBusy.SKIP)
    @Transactional
    boolean reserve(Order order, Body body) throws Exception {
      body.run();
      return true;
    }

    @Locked(shared = true)
    void read(Body body) throws Exception {
      body.run();
    }

    @Locked(name = "export", permits = 2, waitFor = "0")
    void export(Body body) throws Exception {
      body.run();
    }
  }

  private ConfigurableApplicationContext application;
  private Shop shop;
  private LockService locks;
  private JdbcTemplate jdbc;
  private TransactionTemplate transaction;

  private void open(String... properties) {
    application = start(List.of(Shop.class), properties);
    shop = application.getBean(Shop.class);
    locks = application.getBean(LockService.class);
    jdbc = application.getBean(JdbcTemplate.class);
    transaction = application.getBean(TransactionTemplate.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {WITHOUT_JPA, "spring.application.name=with-jpa"})
  void twoApplicationsExcludeEachOtherWhateverTheirNames(String flavour) throws Exception {
    List<ConfigurableApplicationContext> both =
        List.of(
            start(List.of(Shop.class), flavour),
            start(List.of(Shop.class), WITHOUT_JPA, "spring.application.name=other"));
    finish(
        IntStream.range(0, 8)
            .mapToObj(
                thread ->
                    threads.submit(
                        () -> {
                          ConfigurableApplicationContext own = both.get(thread % 2);
                          Body append = () -> append(own.getBean(JdbcTemplate.class));
                          for (int i = 0; i < 20; i++) {
                            switch (thread / 2) {
                              case 0 -> own.getBean(Shop.class).transactional(append);
                              case 1 -> own.getBean(Shop.class).bare(append);
                              case 2 -> own.getBean(Shop.class).repeatable(append);
                              default -> own.getBean(Shop.class).withoutTransaction(append);
                            }
                          }
                          return null;
                        }))
            .toList());
    assertItemsAreOneTo(160);
  }

  @Test
  void callersQueueBeforeTheyBorrowAndTheLockOutlastsTheCommit() throws Exception {
    open(WITHOUT_JPA, "spring.datasource.hikari.maximum-pool-size=4");
    List<? extends Future<?>> callers;
    try (Hold hold = rival.getScriptLock().acquire(0)) {
      callers =
          IntStream.range(0, 50)
              .mapToObj(
                  i ->
                      threads.submit(
                          () -> {
                            shop.transactional(() -> append(jdbc));
                            return null;
                          }))
              .toList();
      until(
          () ->
              locks.inspector().waitingThreads() == 50
                  && locks.inspector().list().get(0).waiters().size() == 1);
      assertThat(borrowed(application)).isOne();
    }
    finish(callers);
    assertItemsAreOneTo(50);
    shop.transactional(
        () ->
            TransactionSynchronizationManager.registerSynchronization(
                new TransactionSynchronization() {
                  @Override
                  public void beforeCompletion() {
                    jdbc.update(
                        "insert into item values (?)", isFree(locks.getScriptLock()) ? -1 : 51);
                  }

                  @Override
                  public void afterCommit() {
                    locks.getScriptLock().useTransaction(0, tx -> append(jdbc));
                  }
                }));
    assertItemsAreOneTo(52);
  }

  @Test
  void springsRollbackRulesStayInForce() {
    open(WITHOUT_JPA);
    IOException checked = new IOException();
    Body failing =
        () -> {
          append(jdbc);
          throw checked;
        };
    assertThatThrownBy(() -> shop.bare(failing)).isSameAs(checked);
    assertThatThrownBy(
            () ->
                shop.transactional(
                    () -> {
                      append(jdbc);
                      throw new IllegalStateException("undo");
                    }))
        .hasMessage("undo");
    assertThatThrownBy(
            () ->
                shop.transactional(
                    () -> {
                      append(jdbc);
                      assertThat(catchThrowable(() -> jdbc.execute("select 1 / 0"))).isNotNull();
                    }))
        .hasMessageContaining("SQL error");
    assertItemsAreOneTo(0);
    assertThatThrownBy(() -> shop.transactional(failing)).isSameAs(checked);
    assertItemsAreOneTo(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {WITHOUT_JPA, "spring.application.name=with-jpa"})
  void everythingJoinsTheCurrentTransactionAndRequiresNewStandsApart(String flavour) {
    open(flavour);
    Counter counter = locks.script().counter("c");
    DSLContext dsl =
        DSL.using(
            new TransactionAwareDataSourceProxy(application.getBean(DataSource.class)),
            SQLDialect.POSTGRES);
    transaction.executeWithoutResult(
        status ->
            Unchecked.call(
                () -> {
                  shop.transactional(() -> append(jdbc));
                  locks.getUserLock("ann").useTransaction(0, tx -> append(jdbc));
                  JooqLocks.using(dsl).lockForTransaction(locks.getUserLock("bob"), Duration.ZERO);
                  assertThat(List.of(counter.next(), JooqLocks.using(dsl).next(counter)))
                      .containsExactly(1L, 2L);
                  locks.getScriptProperties().setProperty("outer", "undone");
                  shop.apart(
                      () ->
                          locks
                              .getScriptProperties()
                              .setProperty("inner", "" + locks.script().counter("audit").next()));

                  assertThat(
                          Stream.of(
                                  locks.getScriptLock(),
                                  locks.getUserLock("ann"),
                                  locks.getUserLock("bob"),
                                  locks.script().lock("own"))
                              .map(this::isFree))
                      .containsExactly(false, false, false, true);
                  status.setRollbackOnly();
                  return null;
                }));
    assertItemsAreOneTo(0);
    assertThat(counter.current()).isEmpty();
    assertThat(locks.getScriptProperties().getProperties()).isEqualTo(Map.of("inner", "1"));
  }

  @Test
  void aReleaseInsideATransactionWaitsForItsCommit() throws Exception {
    open(WITHOUT_JPA);
    Future<Long> next =
        transaction.execute(
            status -> {
              locks.getScriptLock().waitLock(0);
              append(jdbc);
              Future<Long> successor =
                  threads.submit(
                      () ->
                          rival
                              .getScriptLock()
                              .inTransaction(30_000, tx -> db.number("select count(*) from item")));
              locks.getScriptLock().releaseLock();
              until(
                  () ->
                      locks.inspector().show(locks.getScriptLock().name()).get(0).waiters().size()
                          == 1);
              return successor;
            });
    assertThat(next.get()).isOne();
  }

  @Test
  void expressionsNameTheLocksAndABusyOneMaySkip() throws Exception {
    open(WITHOUT_JPA);
    try (Hold hold = rival.document("7").lock("b").acquire(0)) {
      assertThat(shop.reserve(new Order(7, List.of("a", "b")), () -> append(jdbc))).isFalse();
      assertThat(
              shop.reserve(
                  new Order(8, List.of("a", "b")),
                  () -> assertThat(isFree(locks.document("8").lock("b"))).isFalse()))
          .isTrue();
      assertThatThrownBy(
              () ->
                  shop.reserve(
                      new Order(8, List.of("a")), () -> locks.document("7").lock("b").waitLock(0)))
          .isInstanceOf(LockTimeoutException.class);
    }
    assertItemsAreOneTo(0);

    try (Hold reader = rival.getScriptLock().shared().acquire(0);
        Hold permit = rival.script().semaphore("export", 2).acquire(0)) {
      shop.read(() -> append(jdbc));
      shop.export(
          () ->
              assertThatThrownBy(
                      threads.submit(
                              () -> {
                                shop.export(() -> {});
                                return null;
                              })
                          ::get)
                  .hasCauseInstanceOf(LockTimeoutException.class));
    }
    assertItemsAreOneTo(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {WITHOUT_JPA, "spring.application.name=with-jpa"})
  void aLockedMethodAfterACommitHasATransactionOfItsOwn(String flavour) {
    open(flavour);
    Runnable twoCalls =
        () ->
            Unchecked.call(
                () -> {
                  shop.transactional(() -> append(jdbc));
                  assertThatThrownBy(
                          () ->
                              shop.transactional(
                                  () -> {
                                    append(jdbc);
                                    throw new IllegalStateException("undo");
                                  }))
                      .hasMessage("undo");
                  assertThat(isFree(locks.getScriptLock())).isTrue();
                  return null;
                });
    inTransactionWith(
        new TransactionSynchronization() {
          @Override
          public void afterCommit() {
            twoCalls.run();
            assertItemsAreOneTo(1);
          }

          @Override
          public void afterCompletion(int status) {
            twoCalls.run();
          }
        },
        () -> {});
    assertItemsAreOneTo(2);
  }

  private void inTransactionWith(TransactionSynchronization callbacks, Runnable work) {
    transaction.executeWithoutResult(
        status -> {
          work.run();
          TransactionSynchronizationManager.registerSynchronization(callbacks);
        });
  }

  @Test
  void anErrorSwallowedJustBeforeTheCommitIsNotASuccess() {
    open(WITHOUT_JPA);
    TransactionSynchronization careless =
        new TransactionSynchronization() {
          @Override
          public void beforeCommit(boolean readOnly) {
            assertThatThrownBy(() -> jdbc.execute("select 1 / 0")).hasMessageContaining("by zero");
          }
        };
    assertThatThrownBy(
            () ->
                inTransactionWith(
                    careless, () -> locks.getScriptLock().useTransaction(0, tx -> append(jdbc))))
        .hasMessageContaining("SQL error");
    assertItemsAreOneTo(0);
  }

  @Test
  void aRollbackToSpringsSavepointFreesOnlyTheLocksTakenSince() {
    open(WITHOUT_JPA);
    TransactionTemplate nested = new TransactionTemplate(transaction.getTransactionManager());
    nested.setPropagationBehavior(TransactionDefinition.PROPAGATION_NESTED);
    Lock inner = locks.getUserLock("ann");
    Runnable undone =
        () ->
            nested.executeWithoutResult(
                status -> {
                  inner.useTransaction(0, tx -> append(jdbc));
                  status.setRollbackOnly();
                });
    transaction.executeWithoutResult(
        status -> {
          undone.run();
          append(jdbc);
        });
    transaction.executeWithoutResult(
        status -> {
          locks.getScriptLock().useTransaction(0, tx -> append(jdbc));
          undone.run();
          assertThat(List.of(inner.hasLock(), isFree(inner), locks.getScriptLock().hasLock()))
              .containsExactly(false, true, true);
        });
    assertItemsAreOneTo(2);
  }

  @Test
  void aLockTakenWhileARepeatableTransactionWasSuspendedCannotServeIt() {
    open(WITHOUT_JPA);
    TransactionTemplate suspending = new TransactionTemplate(transaction.getTransactionManager());
    suspending.setPropagationBehavior(TransactionDefinition.PROPAGATION_NOT_SUPPORTED);
    transaction.setIsolationLevel(TransactionDefinition.ISOLATION_REPEATABLE_READ);
    Lock lock = locks.getScriptLock();
    transaction.executeWithoutResult(
        status -> {
          append(jdbc);
          suspending.executeWithoutResult(none -> lock.waitLock(0));
          assertThatThrownBy(() -> lock.useTransaction(0, tx -> {}))
              .hasMessageContaining("snapshot");
        });
    transaction.executeWithoutResult(
        status -> {
          append(jdbc);
          lock.useTransaction(0, tx -> append(jdbc));
        });
    lock.releaseLock();
    assertItemsAreOneTo(3);
  }

  static class TenantTransactions {
    @Bean
    JdbcTransactionManager transactionManager(DataSource dataSource) {
      return new JdbcTransactionManager(dataSource) {
        private static final long serialVersionUID = 1;

        @Override
        protected void prepareTransactionalConnection(
            Connection connection, TransactionDefinition definition) throws SQLException {
          try (Statement statement = connection.createStatement()) {
            statement.execute("set local shop.tenant = 'ann'");
          }
        }
      };
    }
  }

  @Test
  void aManagersOwnSetUpIsKeptOrTheLockIsRefused() throws Exception {
    application = start(List.of(Shop.class, TenantTransactions.class), WITHOUT_JPA);
    Body check =
        () ->
            assertThat(
                    application
                        .getBean(JdbcTemplate.class)
                        .queryForObject("show shop.tenant", String.class))
                .isEqualTo("ann");
    application.getBean(Shop.class).transactional(check);
    assertThatThrownBy(() -> application.getBean(Shop.class).repeatable(check))
        .hasMessageContaining("has begun above READ COMMITTED");
  }

  static class Routing {
    @Bean
    DataSource dataSource() {
      return new IsolationLevelDataSourceRouter() {
        @Override
        public void afterPropertiesSet() {}
      };
    }
  }

  @Test
  void aRoutingDataSourceIsRefused() {
    assertThatThrownBy(() -> start(List.of(Routing.class), WITHOUT_JPA))
        .hasMessageContaining("routes among databases");
  }

  @Test
  void aLostCommitIsReportedAsUnknown() throws Exception {
    try (TcpProxy network = new TcpProxy(db.url() + "&prepareThreshold=0&sslmode=disable")) {
      open(WITHOUT_JPA, "spring.datasource.url=" + network.url());
      assertThatThrownBy(
              () ->
                  shop.transactional(
                      () -> {
                        append(jdbc);
                        network.dropReplyTo("COMMIT\0");
                      }))
          .isInstanceOf(CommitUnknownException.class);
    }
    assertItemsAreOneTo(1);
  }

  @Test
  void migratesItsOwnSchemaUnlessToldNotTo() {
    db.execute("drop schema turnstile cascade");
    open(WITHOUT_JPA, "turnstile.migrate=false", "turnstile.script=desk");
    assertThat(locks.getScriptLock()).hasToString("desk/script");
    assertThatThrownBy(locks.getScriptProperties()::getKeys).hasMessageContaining("missing");
    open(WITHOUT_JPA);
    assertThat(locks.getScriptProperties().getKeys()).isEmpty();
    assertThat(application.getBeanNamesForType(Flyway.class)).isEmpty();
    assertThat(db.column("select tablename from pg_tables where schemaname = 'public'"))
        .containsExactlyInAnyOrder("item", "product");
  }
}
