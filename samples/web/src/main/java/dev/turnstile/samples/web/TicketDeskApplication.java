package dev.turnstile.samples.web;

import java.net.URI;
import java.time.Duration;
import java.util.List;
import javax.sql.DataSource;
import org.jooq.DSLContext;
import org.jooq.SQLDialect;
import org.jooq.impl.DSL;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;

/** Start it any number of times with the same {@code spring.datasource.url}. */
@SpringBootApplication
@EnableConfigurationProperties(TicketDeskApplication.Settings.class)
public class TicketDeskApplication {
  @ConfigurationProperties("desk")
  record Settings(long seats, Duration saleTime, List<URI> instances) {}

  public static void main(String[] arguments) {
    System.setProperty("org.jooq.no-logo", "true");
    System.setProperty("org.jooq.no-tips", "true");
    SpringApplication.run(TicketDeskApplication.class, arguments);
  }

  @Bean
  DSLContext dsl(DataSource dataSource) {
    return DSL.using(new TransactionAwareDataSourceProxy(dataSource), SQLDialect.POSTGRES);
  }

  /** Before the server takes requests. */
  @Bean
  SmartInitializingSingleton tables(Desk desk) {
    return desk::createTable;
  }
}
