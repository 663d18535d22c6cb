// The program that a node starts as an executor. Shipped code gets this very SDK as "heddle".
import * as sdk from "./index.js";
import { serve } from "./workers/executor/serve.js";

serve(sdk);
