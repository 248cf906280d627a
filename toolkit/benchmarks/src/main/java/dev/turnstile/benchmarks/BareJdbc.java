package dev.turnstile.benchmarks;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;

/** The least that a Java program can do in place of {@code turnstile run} and {@code list}. */
final class BareJdbc {
  private BareJdbc() {}

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(System.getenv("TURNSTILE_URL"));
        Statement sql = connection.createStatement()) {
      if (arguments[0].equals("run")) {
        sql.execute("select pg_advisory_lock(1)");
        System.exit(new ProcessBuilder("true").inheritIO().start().waitFor());
      }
      StringBuilder table = new StringBuilder();
      ResultSet rows = sql.executeQuery("select classid, objid, mode, granted, pid from pg_locks");
      while (rows.next()) {
        for (int column = 1; column <= 5; column++) {
          table.append(rows.getString(column)).append(column < 5 ? ' ' : '\n');
        }
      }
      System.out.print(table);
    }
  }
}
