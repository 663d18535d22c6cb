// A NestJS server whose tasks use injected services.
//
//   heddle run examples/nest/server.ts [PORT]
//   curl localhost:3000/invoices/DE/100
import "reflect-metadata";
import {
  Controller,
  Get,
  Module,
  type OnApplicationShutdown,
  type OnModuleInit,
  Param,
  ParseFloatPipe,
} from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { connect, disconnect, get } from "heddle";
import { renderInvoice } from "./tasks.js";

@Controller("invoices")
class InvoiceController {
  @Get(":country/:net")
  render(@Param("country") country: string, @Param("net", ParseFloatPipe) net: number): Promise<string> {
    return get(renderInvoice.remote(country, net));
  }
}

@Module({ controllers: [InvoiceController] })
class AppModule implements OnModuleInit, OnApplicationShutdown {
  onModuleInit(): Promise<void> {
    return connect();
  }

  /** This hook comes after the last request has been answered. */
  onApplicationShutdown(): Promise<void> {
    return disconnect();
  }
}

const app = await NestFactory.create(AppModule, { logger: ["error"] });
await app.enableShutdownHooks().listen(Number(process.argv[2] ?? 3000), "127.0.0.1");
console.log(await app.getUrl());
