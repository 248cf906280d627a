package dev.turnstile.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Where the database is, in the driver's terms. The URL wins over the {@code PG*} variables. */
record DatabaseUrl(String jdbcUrl, Properties defaults) {
  private static final Pattern LIBPQ =
      Pattern.compile(
          "(?i)postgres(?:ql)?://(?:([^:/?]*?)(?::([^/?]*))?@)?([^/?@]*)(?:/([^?]*))?(?:\\?(.*))?");

  /** libpq's parameters, by the variable that sets each. */
  private static final Map<String, String> VARIABLES =
      Map.ofEntries(
          Map.entry("PGHOST", "host"),
          Map.entry("PGPORT", "port"),
          Map.entry("PGDATABASE", "dbname"),
          Map.entry("PGUSER", "user"),
          Map.entry("PGPASSWORD", "password"),
          Map.entry("PGSSLMODE", "sslmode"),
          Map.entry("PGSSLROOTCERT", "sslrootcert"),
          Map.entry("PGSSLCERT", "sslcert"),
          Map.entry("PGSSLKEY", "sslkey"),
          Map.entry("PGOPTIONS", "options"),
          Map.entry("PGCONNECT_TIMEOUT", "connect_timeout"));

  static DatabaseUrl of(@Nullable String url, Map<String, String> environment) {
    Map<String, String> parameters = new HashMap<>();
    VARIABLES.forEach((variable, name) -> put(parameters, name, environment.get(variable)));
    if (url != null && url.startsWith("jdbc:postgresql:")) {
      return new DatabaseUrl(url, driverProperties(parameters));
    }
    if (url != null) {
      readLibpq(url, parameters);
    } else if (parameters.isEmpty()) {
      throw new Failure(
          Failure.USAGE, "No database is given. Use --url, TURNSTILE_URL or the PG* variables");
    }
    String user = parameters.getOrDefault("user", System.getProperty("user.name"));
    String database = URLEncoder.encode(parameters.getOrDefault("dbname", user), UTF_8);
    return new DatabaseUrl(
        "jdbc:postgresql://" + addresses(parameters) + "/" + database,
        driverProperties(parameters));
  }

  private static void readLibpq(String url, Map<String, String> parameters) {
    Matcher parts = LIBPQ.matcher(url);
    if (!parts.matches()) {
      throw new Failure(
          Failure.USAGE,
          "Write the URL as postgres://user@host:5432/database or jdbc:postgresql://host:5432/database?user=name. Percent-escape any / or ? in a password");
    }
    put(parameters, "user", decode(parts.group(1)));
    put(parameters, "password", decode(parts.group(2)));
    put(parameters, "host", decode(parts.group(3)));
    put(parameters, "dbname", decode(parts.group(4)));
    for (String pair : Objects.requireNonNullElse(parts.group(5), "").split("&", -1)) {
      String[] sides = pair.split("=", 2);
      put(parameters, sides[0], sides.length == 2 ? decode(sides[1]) : null);
    }
  }

  private static String addresses(Map<String, String> parameters) {
    String[] hosts = parameters.getOrDefault("host", "localhost").split(",", -1);
    String[] ports = parameters.getOrDefault("port", "5432").split(",", -1);
    StringJoiner addresses = new StringJoiner(",");
    for (int i = 0; i < hosts.length; i++) {
      if (hosts[i].startsWith("/")) {
        throw new Failure(
            Failure.USAGE, "Unix sockets are not supported. Give a host name, such as localhost");
      }
      String host =
          hosts[i].matches("[^\\[]*:.*:.*")
              ? "[" + hosts[i] + "]"
              : hosts[i].replaceFirst("^(?=:|$)", "localhost");
      addresses.add(
          host.matches(".*:[^\\]]*") ? host : host + ":" + ports[Math.min(i, ports.length - 1)]);
    }
    return addresses.toString();
  }

  private static Properties driverProperties(Map<String, String> parameters) {
    Properties properties = new Properties();
    properties.setProperty("user", System.getProperty("user.name"));
    properties.setProperty("ApplicationName", "turnstile");
    // Of several hosts, only the primary will do.
    properties.setProperty("targetServerType", "preferPrimary");
    parameters.forEach(
        (name, value) -> {
          if (!Set.of("host", "port", "dbname").contains(name)) {
            properties.setProperty(name.equals("connect_timeout") ? "connectTimeout" : name, value);
          }
        });
    properties.setProperty("loginTimeout", properties.getProperty("connectTimeout", "10"));
    return properties;
  }

  private static void put(Map<String, String> parameters, String name, @Nullable String value) {
    if (value != null && !value.isEmpty()) {
      parameters.put(name, value);
    }
  }

  private static @Nullable String decode(@Nullable String part) {
    try {
      return part == null ? null : URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
    } catch (IllegalArgumentException e) {
      // Its message would quote the password.
      throw new Failure(
          Failure.USAGE, "The URL has a broken percent-escape. Write a % itself as %25");
    }
  }
}
