import { createContext, use } from "react";
import type { Caller } from "../../../src/protocol/access";

export interface Me extends Caller {
  cluster: string;
  isEmbedded: boolean;
}

export const MeContext = createContext<Me | null>(null);

export const useMe = (): Me => use(MeContext) as Me;
