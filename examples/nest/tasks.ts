import "reflect-metadata";
import { NestFactory } from "@nestjs/core";
import { task, variable } from "heddle";
import { InvoiceModule, InvoiceService } from "./invoices.js";

// Each executor makes the services once, with no HTTP server.
const services = variable("services", () =>
  NestFactory.createApplicationContext(InvoiceModule, { logger: false, abortOnError: false }),
);

export const renderInvoice = task("renderInvoice", async (country: string, net: number) =>
  (await services.get()).get(InvoiceService).render(country, net),
);
