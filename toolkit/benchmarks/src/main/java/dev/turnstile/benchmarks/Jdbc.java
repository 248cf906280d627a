package dev.turnstile.benchmarks;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;

/** Prepared statements, as someone would write them by hand. */
final class Jdbc {
  private Jdbc() {}

  interface Work {
    void run(Connection connection) throws Exception;
  }

  static void connected(DataSource pool, Work work) throws Exception {
    try (Connection connection = pool.getConnection()) {
      work.run(connection);
    }
  }

  static void transaction(DataSource pool, Work work) throws Exception {
    connected(
        pool,
        connection -> {
          connection.setAutoCommit(false);
          work.run(connection);
          connection.commit();
        });
  }

  /** Runs a statement, and returns every cell of its result as text. */
  static List<String> run(Connection connection, String sql, Object... values) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int i = 0; i < values.length; i++) {
        statement.setObject(i + 1, values[i]);
      }
      List<String> cells = new ArrayList<>();
      if (statement.execute()) {
        ResultSet rows = statement.getResultSet();
        int columns = rows.getMetaData().getColumnCount();
        while (rows.next()) {
          for (int column = 1; column <= columns; column++) {
            cells.add(rows.getString(column));
          }
        }
      }
      return cells;
    }
  }

  static List<String> run(DataSource pool, String sql, Object... values) throws SQLException {
    try (Connection connection = pool.getConnection()) {
      return run(connection, sql, values);
    }
  }

  /** Read, add, write. */
  static void addOne(Connection connection) throws SQLException {
    run(
        connection,
        "update cell set n = ? where id = 1",
        Long.parseLong(run(connection, "select n from cell where id = 1").get(0)) + 1);
  }

  /** A block as it is written by hand. */
  static void locked(DataSource pool, Work work) throws Exception {
    transaction(
        pool,
        connection -> {
          run(connection, "select pg_advisory_xact_lock(?)", 1L);
          work.run(connection);
        });
  }
}
