package dev.turnstile.docs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.turnstile.Lock;
import dev.turnstile.LockService;
import java.time.Duration;
import javax.sql.DataSource;
import org.jooq.DSLContext;
import org.jooq.SQLDialect;
import org.jooq.impl.DSL;

/** What the examples take for granted. A page's examples are compiled into a subclass. */
public abstract class Examples {
  protected final Duration wait = Duration.ofSeconds(5);
  protected DataSource dataSource;
  protected LockService locks;
  protected Lock lock;
  protected DSLContext dsl;

  void runOn(DataSource database) throws Exception {
    try (LockService service = LockService.builder(database).script("shop").build()) {
      dataSource = database;
      locks = service;
      lock = service.getScriptLock();
      dsl = DSL.using(database, SQLDialect.POSTGRES);
      run();
    }
  }

  protected abstract void run() throws Exception;

  protected static void expect(Object actual, String documented) {
    assertThat(String.valueOf(actual)).isEqualTo(documented);
  }
}
