package dev.turnstile.migrations;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.util.Set;
import javax.sql.DataSource;

/**
 * Keeps Flyway inside one transaction of one connection. Left alone, it takes a second connection
 * and sets session state, which a pooler would spread over the application's sessions.
 */
record OneTransaction(Connection connection) {
  private static final Set<String> IGNORED = Set.of("commit", "close", "setAutoCommit");

  DataSource asDataSource() {
    Connection pinned =
        proxy(
            Connection.class,
            (self, method, arguments) -> {
              try {
                return IGNORED.contains(method.getName())
                    ? null
                    : method.invoke(connection, arguments);
              } catch (InvocationTargetException e) {
                throw requireNonNull(e.getCause());
              }
            });
    return proxy(
        DataSource.class,
        (self, method, arguments) ->
            method.getName().equals("getConnection") ? pinned : method.invoke(this, arguments));
  }

  private static <T> T proxy(Class<T> type, InvocationHandler handler) {
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
  }
}
