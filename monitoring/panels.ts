// The two kinds of panel that the dashboard is made of.
import * as common from '@grafana/grafana-foundation-sdk/common'
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard'
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus'
import { PanelBuilder as Stat } from '@grafana/grafana-foundation-sdk/stat'
import { PanelBuilder as Graph } from '@grafana/grafana-foundation-sdk/timeseries'

export const DATASOURCE: common.DataSourceRef = { type: 'prometheus', uid: '$datasource' }

export type Panel = Stat | Graph

/** The colour of the lowest values, and then each colour with the value at which it starts. */
export type Colours = [string, ...[from: number, colour: string][]]

export function stat(title: string, description: string, expr: string, [base, ...steps]: Colours): Stat {
  const thresholds = new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: base }, ...steps.map(([value, color]) => ({ value, color }))])
  // Grafana would show a missing value in the base colour, which may be green.
  const missing: dashboard.ValueMapping = {
    type: dashboard.MappingType.SpecialValue,
    options: { match: dashboard.SpecialValueMatch.NullAndNan, result: { text: 'No data', color: 'gray' } },
  }
  return new Stat()
    .title(title)
    .description(description)
    .datasource(DATASOURCE)
    .withTarget(new DataqueryBuilder().refId('A').expr(expr).legendFormat('{{chain}}').instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .colorMode(common.BigValueColorMode.Background)
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(thresholds)
    .mappings([missing])
    .span(4)
    .height(5)
}

/** A stat whose value is an index into `states`. */
export function verdict(title: string, description: string, expr: string, states: [string, string][]): Stat {
  const options = Object.fromEntries(states.map(([text, color], index) => [index, { text, color, index }]))
  return stat(title, description, expr, ['gray']).mappings([{ type: dashboard.MappingType.ValueToText, options }])
}

/** `queries` maps each legend to its expression. The axis starts at 0, unless the values are `signed`. */
export function graph(title: string, unit: string, queries: Record<string, string>, { signed = false } = {}): Graph {
  const targets = Object.entries(queries).map(([legend, expr], index) =>
    new DataqueryBuilder().refId('ABCDEF'.charAt(index)).expr(expr).legendFormat(legend).range(),
  )
  const legend = new common.VizLegendOptionsBuilder()
    .showLegend(true)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom)
  const panel = new Graph()
    .title(title)
    .datasource(DATASOURCE)
    .targets(targets)
    .unit(unit)
    .lineWidth(1)
    .fillOpacity(10)
    .legend(legend)
    .span(8)
    .height(8)
  return signed ? panel : panel.min(0)
}
