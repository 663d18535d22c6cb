// Services as any NestJS app has them. They know nothing of heddle.
import { setTimeout as pause } from "node:timers/promises";
import { Injectable, Module } from "@nestjs/common";

@Injectable()
export class TaxService {
  rateOf(country: string): number {
    return country === "DE" ? 0.19 : 0.2;
  }
}

@Injectable()
export class InvoiceService {
  constructor(private readonly taxes: TaxService) {}

  async render(country: string, net: number): Promise<string> {
    console.log("Rendering an invoice.");
    await pause(500);
    return `Total: ${(net * (1 + this.taxes.rateOf(country))).toFixed(2)}`;
  }
}

@Module({ providers: [TaxService, InvoiceService], exports: [InvoiceService] })
export class InvoiceModule {}
